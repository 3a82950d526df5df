// Package kahadb reads the folders of a stopped ActiveMQ: KahaDB, mKahaDB and the scheduler's store. It never
// changes those. A Writer makes new ones.
//
// A folder has logs, which record every command, and an index, which says what still counts. The logs alone can mislead:
// they say nothing of an empty queue, and the record that deleted a backlog may be gone while its messages are not.
// So this package recovers as ActiveMQ does. It trusts the index up to the position that the index notes, and replays
// the logs from there. Memory holds only the outcome of that replay, and the index is streamed past it.
// Without an index, all of the logs are replayed.
//
// log.go, command.go, pages.go and index.go draw the files.
package kahadb

import (
	"context"
	"errors"
	"fmt"
)

// ErrDamaged is the cause of every error about the contents of a file.
var ErrDamaged = errors.New("KahaDB is damaged")

func damaged(format string, arguments ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, arguments...))
}

// Destination is a queue or a topic.
type Destination struct {
	Topic bool
	Name  string
}

func (d Destination) String() string {
	if d.Topic {
		return "topic://" + d.Name
	}
	return "queue://" + d.Name
}

// XID identifies a branch of an XA transaction.
type XID struct {
	Format         int32
	Global, Branch string
}

// Debt says that a message is still to be consumed.
type Debt struct {
	// Subscription is the key of one, and empty for a queue.
	Subscription string
	// AckedBy, unless it is nil, is the prepared branch that has consumed the message.
	AckedBy *XID
}

// Job is the schedule of a message. Times are in milliseconds.
type Job struct {
	ID, Cron           string
	Due, Delay, Period int64
	// Repeats is how many deliveries follow the next one.
	Repeats int64
}

// Visitor is told what the folders hold. A frame is OpenWire. Slices are valid only during the call, and an error ends
// the reading.
type Visitor interface {
	// Queue, Subscription and Branch come before the messages that refer to them. A subscription comes for each of its
	// topics, and a branch for each folder.
	Queue(name string) error
	Subscription(key string, frame []byte) error
	Branch(id XID) error
	// Message and PreparedSend come in the order of dispatch.
	Message(frame []byte, in Destination, debts []Debt) error
	PreparedSend(frame []byte, to Destination, id XID) error
	Job(frame []byte, job Job) error
	// Damage is told of something that is lost, or may be. If it returns nil, the reading goes on without that.
	Damage(err error) error
	// Remark is told of a flaw that costs no message whose send was confirmed.
	Remark(text string)
}

// reading is the reading of one folder.
type reading struct {
	ctx     context.Context
	visitor Visitor
	folder  Folder
	journal *journal
	// pages is nil if there is no index.
	pages *pageFile
	// version is that of db.data.
	version int32
	// The index has all commands up to indexed. The replay starts at from, and last is where it has got to.
	from, indexed, last location

	command command // scratch space
	debts   []Debt  // scratch space
}

// Read reads the folders that Find has returned.
func Read(ctx context.Context, folders []Folder, visitor Visitor) error {
	var outcomes decisions
	for _, pass := range []bool{true, false} {
		for _, folder := range folders {
			if folder.decides() != pass {
				continue
			}
			r := &reading{ctx: ctx, visitor: visitor, folder: folder, journal: newJournal(folder)}
			if err := errors.Join(r.read(&outcomes), r.close()); err != nil {
				return fmt.Errorf("%s: %w", folder.Path, err)
			}
		}
	}
	return nil
}

func (r *reading) read(outcomes *decisions) (err error) {
	if r.folder.decides() {
		return r.readDecisions(outcomes)
	}
	backlogs, jobs := newBacklogs(r), timetable{}
	if r.pages, err = openPages(r.folder); err == nil && r.pages != nil {
		if r.folder.index == schedulerIndex {
			err = r.loadJobs(jobs)
		} else {
			err = backlogs.load()
		}
	}
	if err != nil {
		return unreadableIndex(r.folder, err)
	}
	if r.pages == nil {
		r.visitor.Remark(r.folder.Path + " has no index that Godwit reads, so its logs are replayed: " +
			"empty queues may be missing, and what was deleted with a queue or subscription may return")
	}
	if err = r.replay(func(c *command, at location) {
		if at.follows(r.indexed) {
			jobs.apply(c, at)
		}
		backlogs.track(c, at)
	}); err != nil {
		return err
	}
	if err = backlogs.report(*outcomes); err == nil {
		err = r.reportJobs(jobs)
	}
	if err == nil {
		r.remarkOnOldFlaws()
	}
	return err
}

func unreadableIndex(folder Folder, err error) error {
	if !errors.Is(err, ErrDamaged) {
		return err
	}
	return fmt.Errorf("%s: %w; import a copy of the folder without that file, so that the logs are replayed", folder.index, err)
}

func (r *reading) close() error { return errors.Join(r.journal.file.close(), r.pages.close()) }

// damage hands damage to the visitor, and returns any other error.
func (r *reading) damage(err error) error {
	if !errors.Is(err, ErrDamaged) {
		return err
	}
	return r.visitor.Damage(err)
}
