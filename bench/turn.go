package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"
)

const (
	// warmUpSlice is how long each workload runs at a time during the warm-up.
	warmUpSlice = time.Second
	// briefWarmUp is enough where neither the broker nor its clients run on a JVM.
	briefWarmUp = 2 * time.Second
)

var errTooSlow = errors.New("over the time limit")

// turn is one broker's part of the benchmark.
type turn struct {
	options
	ctx     context.Context
	driver  *driver
	broker  *broker
	results *results
	current workload // names the destinations, so that workloads share none
	// abandon kills the broker. Until the next attempt, no other can start.
	abandon context.CancelCauseFunc
	// ownFailures are Godwit's, which are the benchmark's too. A rival's are only reported.
	ownFailures error
}

func (t *turn) take() error {
	all := filter(t.workloads, t.broker.entrant.takesPart)
	isShared := func(w workload) bool { return w.once != nil || w.staged != nil && t.broker.entrant.isJVM() }
	// Staged workloads leave things behind, so they come last.
	left := append(filter(all, func(w workload) bool { return w.once != nil }), filter(all, func(w workload) bool { return w.once == nil && isShared(w) })...)
	for len(left) > 0 {
		if err := t.attempt(func() error { return t.share(&left) }); err != nil {
			return err
		}
		left = filter(left, func(w workload) bool { return w.name != t.current.name })
	}
	for _, w := range filter(all, func(w workload) bool { return !isShared(w) }) {
		t.current, t.broker.protocols = w, w.protocols
		if err := t.attempt(func() error { return t.limited(w, t.runAlone) }); err != nil {
			return err
		}
	}
	return nil
}

// attempt runs work that starts brokers. If it fails in a workload, that is recorded, and the benchmark can go on.
func (t *turn) attempt(work func() error) error {
	t.broker.ctx, t.abandon = context.WithCancelCause(t.ctx)
	defer t.abandon(nil)
	err := work()
	if err == nil || t.current.name == "" || t.ctx.Err() != nil {
		return err
	}
	outcome := "failed"
	if errors.Is(context.Cause(t.broker.ctx), errTooSlow) {
		err, outcome = errTooSlow, fmt.Sprint("over ", t.limit)
	}
	kept := strings.TrimSuffix(t.broker.logPath, ".log") + "-" + t.current.name + ".log"
	err = fmt.Errorf("%s: %w (its log is %s)", t.current.name, errors.Join(err, os.Rename(t.broker.logPath, kept)), kept)
	log.Println(t.broker.entrant, err)
	t.results.fail(t.broker.entrant, t.current, outcome)
	if t.broker.entrant.isGodwit() {
		t.ownFailures = errors.Join(t.ownFailures, err)
	}
	if t.current.needsJava() {
		return t.driver.restart(t.ctx, t.broker.tools)
	}
	return nil
}

// limited makes a workload the current one and runs it. It kills a broker that takes too long, or that fails.
func (t *turn) limited(w workload, run func() error) error {
	t.current = w
	abandon := t.abandon
	defer time.AfterFunc(t.limit, func() { abandon(errTooSlow) }).Stop()
	err := run()
	if err != nil {
		abandon(err)
	}
	return err
}

// share starts a broker and warms it, then runs the workloads on it and takes each off the list.
func (t *turn) share(left *[]workload) error {
	t.current, t.broker.protocols = workload{}, lightProtocols(*left)
	return t.broker.with(func() error {
		log.Printf("%s: process %d on %v, warming for %v", t.broker.entrant, t.broker.process.Pid, t.broker.addresses, t.warmUp)
		if err := t.warm(filter(*left, func(w workload) bool { return w.once != nil }), t.warmUp); err != nil {
			return fmt.Errorf("warming up: %w", err)
		}
		for ; len(*left) > 0; *left = (*left)[1:] {
			if err := t.limited((*left)[0], t.repeat); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *turn) warm(mix []workload, length time.Duration) error {
	for i, began := 0, time.Now(); len(mix) > 0 && time.Since(began) < length; i++ {
		err := t.limited(mix[i%len(mix)], func() error {
			_, err := t.current.once(t, warmUpSlice)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// runAlone makes the current workload's runs on brokers of its own.
func (t *turn) runAlone() error {
	if t.current.staged != nil {
		return t.broker.with(t.repeat)
	}
	return t.recording(t.current.alone)
}

// repeat makes the current workload's runs on the running broker.
func (t *turn) repeat() error {
	if t.current.staged != nil {
		return t.recording(t.current.staged)
	}
	for range t.runs {
		samples, err := t.current.once(t, t.duration)
		if err != nil {
			return err
		}
		var notes []string
		for figure, sample := range samples {
			notes = append(notes, t.record(figure, sample))
		}
		log.Printf("%s %s: %s", t.broker.entrant, t.current.name, strings.Join(notes, ", "))
	}
	return nil
}

func (t *turn) recording(run func(*turn, func(int, float64)) error) error {
	log.Printf("%s %s", t.broker.entrant, t.current.name)
	return run(t, func(figure int, sample float64) { log.Println(" ", t.record(figure, sample)) })
}

// warmedRuns repeats a run through the warm-up, and then records the samples of the turn's runs.
func (t *turn) warmedRuns(record func(int, float64), run func() ([]float64, error)) error {
	for began, runs := time.Now(), 0; runs < t.runs; {
		warm := time.Since(began) >= t.warmUp
		samples, err := run()
		if err != nil {
			return err
		}
		if warm {
			recordAll(record, samples)
			runs++
		}
	}
	return nil
}

// recordAll records samples of a workload's first figures.
func recordAll(record func(int, float64), samples []float64) {
	for figure, sample := range samples {
		record(figure, sample)
	}
}

// record keeps a sample of one of the current workload's figures, and describes it.
func (t *turn) record(index int, sample float64) string {
	measured := t.current.figures[index]
	t.results.add(t.broker.entrant, sampleKey(t.current, measured), sample)
	return measured.name + " " + formatNumber(sample)
}

// drive sends the driver a command for the running broker and the current workload.
func (t *turn) drive(command string, atMark func() error) (map[string]float64, error) {
	url := "tcp://" + t.broker.addresses[openWire]
	if t.Secure {
		url = "ssl://" + t.broker.addresses[openWire]
	}
	if t.Secure || t.broker.entrant == guarded {
		url += "?jms.userName=bench&jms.password=" + password
	}
	return t.driver.do(fmt.Sprintf("%s url=%s name=%s size=%d", command, url, t.current.name, t.BodyBytes), atMark)
}
