package main

import (
	"fmt"
	"log"
	"os"
	"time"
)

// settling is how long a broker is left alone before its memory counts as idle.
const settling = 5 * time.Second

// backlogFlow stores a backlog as fast as one producer can.
var backlogFlow = flow{persistent: true, producers: 1, batch: 1000}

// startAndIdle records the time to a first JMS connection on an empty store, and the memory soon after.
func startAndIdle(t *turn, record func(int, float64)) error {
	for range t.runs {
		err := t.broker.with(func() error {
			_, err := t.drive("connect count=1", func() error {
				record(0, millisecondsSince(t.broker.launched))
				return recordIdleMemory(t, record, 1)
			})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// idleConnections records the memory of a new broker that holds started JMS connections. It makes one run.
func idleConnections(t *turn, record func(int, float64)) error {
	return t.broker.with(func() error {
		_, err := t.drive(fmt.Sprintf("connect count=%d", t.Connections), func() error {
			return recordIdleMemory(t, record, 0)
		})
		return err
	})
}

func recordIdleMemory(t *turn, record func(int, float64), figure int) error {
	time.Sleep(settling)
	return recordMemory(t, residentMemory, record, figure)
}

func recordMemory(t *turn, kind string, record func(int, float64), figure int) error {
	memory, err := memoryMiB(t.broker.process, kind)
	if err == nil {
		record(figure, memory)
	}
	return err
}

// backlog fills a queue, records the time from kill -9 to the first delivery for each run, and drains the queue.
// Godwit first goes on to its larger backlog and restarts with that. The peak memory is that of any of the processes.
func backlog(t *turn, record func(int, float64)) error {
	return t.broker.with(func() error {
		queue := backlogRun{turn: t}
		for run := range t.runs {
			// Each kill follows fresh writes, or only the first would leave anything to recover.
			elapsed, err := queue.fillAndCrash(t.Backlog + run*(t.Backlog/100))
			if err != nil {
				return err
			}
			record(0, elapsed)
		}
		if t.broker.entrant.isGodwit() && t.GodwitBacklog > queue.stored {
			if _, err := queue.fillAndCrash(t.GodwitBacklog); err != nil {
				return err
			}
		}
		if err := queue.step(fmt.Sprintf("drain %v count=%d", backlogFlow, queue.stored)); err != nil {
			return err
		}
		record(1, queue.peakMiB)
		return nil
	})
}

// backlogRun follows one queue across restarts.
type backlogRun struct {
	*turn
	stored  int
	peakMiB float64
}

// fillAndCrash brings the queue to a length, and returns the milliseconds from kill -9 to the first delivery.
func (r *backlogRun) fillAndCrash(length int) (elapsed float64, err error) {
	if err := r.step(fmt.Sprintf("fill %v from=%d to=%d", backlogFlow, r.stored, length)); err != nil {
		return 0, err
	}
	r.stored = length
	killed := time.Now()
	if err := r.broker.end(os.Kill); err != nil {
		return 0, err
	}
	if err := r.broker.start(); err != nil {
		return 0, err
	}
	_, err = r.drive("first", func() error {
		elapsed = millisecondsSince(killed)
		log.Printf("  restarted with %d messages in %.0f ms", length, elapsed)
		return nil
	})
	return elapsed, err
}

// step runs a command that has no marks, and notes the broker's peak memory so far.
func (r *backlogRun) step(command string) error {
	began := time.Now()
	figures, err := r.drive(command, nil)
	if err != nil {
		return err
	}
	memory, err := memoryMiB(r.broker.process, peakMemory)
	if err != nil {
		return err
	}
	r.peakMiB = max(r.peakMiB, memory)
	log.Printf("  moved %.0f messages in %.1f s; this process has peaked at %.0f MiB", figures["messages"], time.Since(began).Seconds(), memory)
	return nil
}

func millisecondsSince(moment time.Time) float64 {
	return float64(time.Since(moment)) / float64(time.Millisecond)
}
