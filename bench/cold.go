package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
)

const (
	coldTitle = "Cold backlog, one of 100 interleaved queues"
	// There are coldQueues, or one for each run if that is more. Each holds coldMessages, before -scale.
	coldQueues   = 100
	coldMessages = 1000
)

// coldBacklog fills many queues a message at a time in turn. Each run restarts the broker, takes its files out of the
// page cache, and drains one queue.
func coldBacklog(t *turn, record func(int, float64)) error {
	const fillFigure, memoryFigure = 3, 4
	queues, length, content := max(coldQueues, t.runs), coldMessages*t.Scale, newBodies(t.BodyBytes)
	queue := func(number int) target { return target{name: fmt.Sprint(t.current.name, "-", number)} }
	return t.broker.with(func() error {
		var names []destination.Name
		for number := range queues {
			names = append(names, queue(number).destination())
		}
		began := time.Now()
		if err := interleave(t.broker, content, names, length); err != nil {
			return err
		}
		record(fillFigure, millisecondsSince(began))
		for run := range t.runs {
			if err := restartCold(t.broker); err != nil {
				return err
			}
			samples, err := t.timed(func() (int, error) {
				ctx, cancel := context.WithTimeout(t.broker.ctx, patience)
				defer cancel()
				in, err := openWireClient.receiver(ctx, t.broker.addresses[openWire], queue(run))
				if err != nil {
					return 0, err
				}
				return length, errors.Join(content.expect(in, run, queues, length), in.finish())
			})
			if err != nil {
				return err
			}
			recordAll(record, samples)
			if err := recordMemory(t, peakMemory, record, memoryFigure); err != nil {
				return err
			}
		}
		return nil
	})
}

// interleave commits one message to each queue, again and again.
func interleave(b *broker, content bodies, queues []destination.Name, length int) error {
	out, err := newOpenWireSender(b.ctx, b.addresses[openWire], true, queues...)
	if err != nil {
		return err
	}
	defer out.conn.Abort()
	var body []byte
	for range length {
		tx, err := out.conn.Begin()
		for range queues {
			body = content.write(body, uint64(out.sent))
			err = cmp.Or(err, tx.Send(out.next(body)))
		}
		if err = cmp.Or(err, tx.Commit()); err != nil {
			return err
		}
	}
	return out.conn.Close()
}

// restartCold evicts the files after the start, which may have read them.
func restartCold(b *broker) error {
	if err := b.end(syscall.SIGTERM); err != nil {
		return err
	}
	if err := b.start(); err != nil {
		return err
	}
	return filepath.WalkDir(b.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var file *os.File
			if file, err = os.Open(path); err == nil {
				err = errors.Join(file.Sync(), evict(file), file.Close())
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // The broker has just removed it.
		}
		return err
	})
}
