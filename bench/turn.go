package main

import (
	"fmt"
	"log"
	"strings"
	"time"
)

// warmUpSlice is how long each workload runs at a time during the warm-up.
const warmUpSlice = time.Second

// turn is one broker's part of the benchmark.
type turn struct {
	options
	driver  *driver
	broker  *broker
	results *results
	current workload // names the destinations, so that workloads share none
}

func (t *turn) take(warmUp time.Duration) error {
	shared := filter(t.workloads, func(w workload) bool { return w.once != nil && t.broker.entrant.takesPart(w) })
	if len(shared) > 0 {
		t.broker.protocols = lightProtocols(shared)
		err := t.broker.with(func() error {
			log.Printf("%s: process %d on %v, warming for %v", t.broker.entrant, t.broker.process.Pid, t.broker.addresses, warmUp)
			if err := t.warm(shared, warmUp); err != nil {
				return fmt.Errorf("warming up with %s: %w", t.current.name, err)
			}
			return t.each(shared, t.repeat)
		})
		if err != nil {
			return err
		}
	}
	alone := filter(t.workloads, func(w workload) bool { return w.alone != nil && t.broker.entrant.takesPart(w) })
	return t.each(alone, func() error {
		log.Printf("%s %s", t.broker.entrant, t.current.name)
		t.broker.protocols = t.current.protocols
		return t.current.alone(t, func(figure int, sample float64) { log.Println(" ", t.record(figure, sample)) })
	})
}

func (t *turn) warm(mix []workload, length time.Duration) error {
	for i, began := 0, time.Now(); time.Since(began) < length; i++ {
		t.current = mix[i%len(mix)]
		if _, err := t.current.once(t, warmUpSlice); err != nil {
			return err
		}
	}
	return nil
}

// each makes every workload the current one in turn, and calls run.
func (t *turn) each(list []workload, run func() error) error {
	for _, t.current = range list {
		if err := run(); err != nil {
			return fmt.Errorf("%s: %w", t.current.name, err)
		}
	}
	return nil
}

func (t *turn) repeat() error {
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
		url = "ssl://" + t.broker.addresses[openWire] + "?jms.userName=bench&jms.password=" + password
	}
	return t.driver.do(fmt.Sprintf("%s url=%s name=%s size=%d", command, url, t.current.name, t.BodyBytes), atMark)
}
