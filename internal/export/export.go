// Package export writes what a store holds as the data folder of an ActiveMQ: KahaDB's logs, and the scheduler's.
//
// It reads the definitions, and works out which messages belong in which of ActiveMQ's destinations (inventory.go).
// It then reads each destination's messages twice: to find the ids that repeat (repeats.go), and to write them.
// Memory holds sets of keys, and no message but the one in hand.
package export

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core/migrate"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/store"
)

// Options describe an export.
type Options struct {
	// Folder must not exist. It appears when the export is whole and durable.
	Folder   string
	Layout   Layout
	Settings policy.Settings
	// Formats are those that stored messages can have.
	Formats []message.Format
	// SkipDamaged logs a message that cannot be read, and goes on.
	SkipDamaged bool
	Logger      *slog.Logger
	// Progress is called for each message of each pass, which doing names.
	Progress func(doing string, done, total uint64)
}

// Report says what an export has written.
type Report struct {
	Counts  []migrate.Count
	Folders []Folder
	// Remarks say what ActiveMQ cannot hold as it was, and what it needs.
	Remarks []string
}

// exporter is the state of one export.
type exporter struct {
	Options
	inventory
	ctx    context.Context
	from   store.Reader
	rules  *policy.Rules
	output *output
	report Report

	// doing is the pass that is under way, which has read done of total messages.
	doing       string
	done, total uint64
	// damaged has the sequence numbers of the messages that were skipped.
	damaged store.Keys
	// lastID is the id that was last given to a message which needed one.
	lastID  message.ID
	encoder wire.Encoder
	frame   []byte // scratch space
}

// Write exports a store, and closes it. If it fails, it leaves no file.
func Write(ctx context.Context, from store.Reader, options Options) (Report, error) {
	e := &exporter{Options: options, ctx: ctx, from: from}
	e.lastID.Producer.Connection = fmt.Sprintf("ID:godwit-export-%d", time.Now().UnixMilli())
	var err error
	if e.output, err = newOutput(options.Folder, options.Layout); err != nil {
		return Report{}, errors.Join(err, from.Close())
	}
	if err = errors.Join(e.write(), from.Close()); err == nil {
		err = e.output.finish()
	}
	if err != nil {
		return Report{}, errors.Join(err, e.output.discard())
	}
	e.report.Folders = e.output.folders
	slices.SortFunc(e.report.Counts, func(a, b migrate.Count) int { return strings.Compare(a.Name, b.Name) })
	return e.report, nil
}

func (e *exporter) write() (err error) {
	if e.rules, err = policy.NewRules(e.Settings); err != nil {
		return err
	}
	for _, step := range []func() error{e.takeInventory, e.findRepeats, e.writeDestinations, e.writeBranches, e.writeJobs} {
		if err := step(); err != nil {
			return err
		}
	}
	if !e.damaged.IsEmpty() {
		e.remark("Left out: damaged messages (%d), which the log names.", e.damaged.GetCardinality())
	}
	if e.Layout.KahaDB == "" {
		e.remark(`The export is a KahaDB: make ActiveMQ's persistenceAdapter <kahaDB directory="${activemq.data}/kahadb"/>.`)
	}
	return nil
}

func (e *exporter) count(name string, messages int64) {
	e.report.Counts = append(e.report.Counts, migrate.Count{Name: name, Messages: messages})
}

func (e *exporter) remark(format string, arguments ...any) {
	e.report.Remarks = append(e.report.Remarks, fmt.Sprintf(format, arguments...))
}
