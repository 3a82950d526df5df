package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/godwit-mq/godwit/internal/core/migrate"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/schedule"
)

const progressPeriod = 2 * time.Second

// intake takes ActiveMQ's contents as its stores keep them. A frame is OpenWire with its prefix, in any version, and is
// copied. After an error the import has failed.
type intake struct {
	ctx      context.Context
	log      *slog.Logger
	demand   *demand
	importer *migrate.Importer
	// messages and bytes count what has been read.
	messages, bytes atomic.Int64
}

func (in *intake) showProgress() (stop func()) {
	stopping, ticker := make(chan struct{}), time.NewTicker(progressPeriod)
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-stopping:
				return
			case <-ticker.C:
				in.log.Info("importing", "messages", in.messages.Load(), "size", humanize.IBytes(uint64(in.bytes.Load())))
			}
		}
	}()
	return func() { stopping <- struct{}{} }
}

// damage reports something that cannot be read. It returns nil if the import is to go on without it.
func (in *intake) damage(err error) error {
	if !in.demand.SkipDamaged {
		return fmt.Errorf("%w; restore ActiveMQ's data from a copy, or run godwit import --skip-damaged to go on without this", err)
	}
	in.demand.Skipped++
	in.log.Warn("skipping what is damaged", "error", err)
	return in.ctx.Err()
}

// check turns the importer's refusal of one thing into damage.
func (in *intake) check(err error, format string, arguments ...any) error {
	if errors.Is(err, migrate.ErrUnimportable) || errors.Is(err, wire.ErrMalformed) {
		return in.damage(fmt.Errorf(format+": %w", append(arguments, err)...))
	}
	return err
}

// queue and subscription come before their messages, and may come more than once.
func (in *intake) queue(path string) error {
	held := mqtt.Inherit(migrate.SubscriptionName{}, destination.Name{Kind: destination.Queue, Path: path})
	return in.check(in.importer.Queue(path, held), "the queue %q", path)
}

func (in *intake) subscription(s migrate.Subscription) error {
	return in.check(in.importer.Subscription(s, mqtt.Inherit(s.SubscriptionName, s.Topics)), "the subscription %q of client %q", s.Name, s.ClientID)
}

// take decodes a message, and hands it to use.
func (in *intake) take(frame []byte, where fmt.Stringer, use func(*message.Message) error) error {
	in.messages.Add(1)
	in.bytes.Add(int64(len(frame)))
	m, err := wire.DecodeStored(frame)
	if err != nil {
		return in.check(err, "a message in %s", where)
	}
	if err := use(m); err != nil {
		return in.check(err, "the message %s in %s", m.ID, where)
	}
	return in.ctx.Err()
}

// message takes the next message of a queue, with one debt, or of a topic, with one for each subscription that awaits it.
func (in *intake) message(frame []byte, from destination.Name, debts []migrate.Unconsumed) error {
	return in.take(frame, &from, func(m *message.Message) error { return in.importer.Message(m, from, debts) })
}

// preparedSend takes the next message that a prepared branch has sent.
func (in *intake) preparedSend(frame []byte, to destination.Name, id info.Transaction) error {
	return in.take(frame, id, func(m *message.Message) error {
		in.importer.PreparedSend(id, m, to)
		return nil
	})
}

func (in *intake) job(frame []byte, job schedule.Job) error {
	return in.take(frame, jobName(job.ID), func(m *message.Message) error { return in.importer.Job(m, job) })
}

type jobName string

func (n jobName) String() string { return "the scheduled job " + string(n) }
