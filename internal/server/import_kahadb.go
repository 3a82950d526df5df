package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/migrate"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store/kahadb"
)

// folders is the legacy of KahaDB, mKahaDB and the scheduler's store, in the folders where ActiveMQ would keep them.
type folders []string

func (f folders) parts(context.Context) (parts []legacyPart, _ error) {
	for _, folder := range f {
		if file, err := unreadableFile(folder); err != nil {
			return nil, fmt.Errorf("look for ActiveMQ's data: %w", err)
		} else if file != "" {
			return nil, fmt.Errorf("%s holds an AMQ or LevelDB store (%s), which Godwit cannot import: "+
				"drain it with ActiveMQ and move the folder away, or give Godwit another folder", folder, file)
		}
	}
	err := f.locked(func(found []kahadb.Folder) error {
		for _, folder := range found {
			fingerprint, err := folder.Fingerprint()
			if err != nil {
				return err
			}
			parts = append(parts, legacyPart{folder.Within, fingerprint})
		}
		return nil
	})
	return parts, err
}

func (f folders) copyTo(ctx context.Context, in *intake) error {
	return f.locked(func(found []kahadb.Folder) error {
		single := ""
		for _, folder := range found {
			if !folder.HoldsMessages() || folder.Path != folder.Within {
				continue
			}
			if single != "" {
				return fmt.Errorf("%s and %s each hold a KahaDB, and ActiveMQ has used only one: move the other away", single, folder.Path)
			}
			single = folder.Path
		}
		return kahadb.Read(ctx, found, &kahaVisitor{intake: in, subscriptions: map[string]migrate.SubscriptionName{}})
	})
}

func (f folders) locked(use func([]kahadb.Folder) error) error {
	found, err := kahadb.Find(f)
	if err != nil {
		return fmt.Errorf("look for ActiveMQ's data: %w", err)
	}
	release, err := kahadb.Lock(found)
	if errors.Is(err, kahadb.ErrLocked) {
		return fmt.Errorf("%w: stop ActiveMQ first, and its standby too", err)
	} else if err != nil {
		return err
	}
	return errors.Join(use(found), release())
}

// archivedSegment matches the files that archiveDataLogs keeps, whose names are much like LevelDB's.
var archivedSegment = regexp.MustCompile(`^\d{12}-[0-9a-f]{8}\.log$`)

// refuseArchive is for a folder that has nothing to import, and explains that if it is an archive of Godwit's.
func refuseArchive(folder string) error {
	entries, _ := os.ReadDir(folder) // The caller has an error to return anyway.
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return archivedSegment.MatchString(entry.Name()) }) {
		return fmt.Errorf("%s holds journal files that Godwit has archived (archiveDataLogs), which cannot be imported: "+
			"to send past messages again, set historyPeriod and use godwit replay", folder)
	}
	return nil
}

// unreadableFile returns the name of a file in the folder that only the AMQ store or LevelDB has, if there is one.
func unreadableFile(folder string) (string, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	for _, pattern := range []string{"kr-store", "*.index", "0000*.log"} {
		for _, entry := range entries {
			if archivedSegment.MatchString(entry.Name()) {
				continue
			}
			if matches, err := filepath.Match(pattern, entry.Name()); matches || err != nil {
				return entry.Name(), err
			}
		}
	}
	return "", nil
}

// kahaVisitor implements kahadb.Visitor.
type kahaVisitor struct {
	*intake
	subscriptions map[string]migrate.SubscriptionName // by KahaDB's keys
	debts         []migrate.Unconsumed
}

func nameOf(d kahadb.Destination) destination.Name {
	if d.Topic {
		return destination.Name{Kind: destination.Topic, Path: d.Name}
	}
	return destination.Name{Kind: destination.Queue, Path: d.Name}
}

func branchOf(id kahadb.XID) info.Transaction {
	return info.Transaction{XA: true, Format: id.Format, Global: id.Global, Branch: id.Branch}
}

func (v *kahaVisitor) Queue(name string) error { return v.queue(name) }

func (v *kahaVisitor) Subscription(key string, frame []byte) error {
	s, err := wire.DecodeStoredSubscription(frame)
	if err != nil {
		return v.check(err, "the subscription %q", key)
	}
	name := migrate.SubscriptionName{ClientID: s.ClientID, Name: s.Name}
	v.subscriptions[key] = name
	return v.subscription(migrate.Subscription{SubscriptionName: name, Topics: s.Topics, Selector: s.Selector, NoLocal: s.NoLocal})
}

func (v *kahaVisitor) Branch(id kahadb.XID) error {
	v.importer.Branch(branchOf(id))
	return nil
}

func (v *kahaVisitor) Message(frame []byte, in kahadb.Destination, debts []kahadb.Debt) error {
	v.debts = v.debts[:0]
	for _, debt := range debts {
		if v.debts = append(v.debts, migrate.Unconsumed{To: v.subscriptions[debt.Subscription]}); debt.AckedBy != nil {
			v.debts[len(v.debts)-1].AckedBy = branchOf(*debt.AckedBy)
		}
	}
	return v.message(frame, nameOf(in), v.debts)
}

func (v *kahaVisitor) PreparedSend(frame []byte, to kahadb.Destination, id kahadb.XID) error {
	return v.preparedSend(frame, nameOf(to), branchOf(id))
}

func (v *kahaVisitor) Job(frame []byte, job kahadb.Job) error {
	return v.job(frame, schedule.Job{ID: job.ID, Due: job.Due, Delay: job.Delay, Period: job.Period, Repeats: job.Repeats, Cron: job.Cron})
}

func (v *kahaVisitor) Damage(err error) error { return v.damage(err) }

func (v *kahaVisitor) Remark(text string) { v.log.Warn("a flaw in ActiveMQ's data", "flaw", text) }
