// Command bench runs Godwit and its rivals in turn under the same clients, and prints Markdown tables that compare
// them. It needs Linux, a JDK and Maven; README.md describes the flags and the method.
//
// One broker runs at a time, in a process of its own, whose CPU and memory are read from the kernel. One driver JVM, or
// light clients in this process, make the load and check every message, so a figure is recorded only for a run that
// delivered correctly. workloads.go lists what is measured and the targets, and products.go how each broker is run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/godwit-mq/godwit/internal/testkit/netns"
)

func main() {
	log.SetFlags(log.Ltime)
	chosen, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err == nil {
		err = run(chosen)
	}
	if err != nil {
		log.Fatalln("bench:", err)
	}
}

// run measures, saves and prints. What was measured before a failure is still saved and printed.
func run(chosen options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	tools, err := locateTools(ctx, chosen)
	if err != nil {
		return err
	}
	if slices.Contains(chosen.brokers, networked) {
		if os.Getenv(isolatedVariable) == "" {
			return runIsolated(ctx, chosen, tools)
		}
		if tools.hosts, err = netns.NewHosts(ctx, mostGroups*groupSize); err != nil {
			return err
		}
	}
	folder := filepath.Join(tools.out, "results")
	measured := newResults(chosen.Sizes)
	var failure error
	if len(chosen.brokers) > 0 {
		failure = measureAll(ctx, chosen, tools, measured)
	}
	if ctx.Err() != nil {
		// The signal killed the children, so their errors are only its echoes.
		failure = context.Cause(ctx)
	}
	if len(measured.Samples)+len(measured.Failures) > 0 {
		failure = errors.Join(failure, measured.save(folder, time.Now()))
	}
	if chosen.merge {
		failure = errors.Join(failure, measured.mergeSaved(folder, chosen.brokers))
	}
	if chosen.chart != "" {
		failure = errors.Join(failure, measured.writeChart(chosen.chart))
	}
	_, err = fmt.Print(report(measured, chosen.workloads))
	return errors.Join(failure, err)
}

func measureAll(ctx context.Context, chosen options, tools toolchain, measured *results) (err error) {
	if err := errors.Join(allowAllFiles(), tools.build(ctx, chosen)); err != nil {
		return err
	}
	var load *driver
	if slices.ContainsFunc(chosen.workloads, workload.needsJava) {
		if load, err = startDriver(ctx, tools); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, load.stop()) }()
	}
	for i, entrant := range chosen.brokers {
		if note := products[entrant].absence(); note != "" {
			log.Println(note)
			measured.notes = append(measured.notes, note)
			continue
		}
		current := &turn{options: chosen, ctx: ctx, driver: load, results: measured, broker: newBroker(ctx, entrant, tools, chosen)}
		// Only a JVM has a compiler to wait for, but the driver's must settle once, and again on other wire options.
		switch {
		case entrant.isJVM():
		case !slices.ContainsFunc(filter(chosen.workloads, entrant.takesPart), workload.needsJava):
			current.warmUp = min(chosen.warmUp, briefWarmUp)
		case i > 0 && chosen.brokers[i-1].isGodwit():
			current.warmUp /= 4
		}
		if failure := current.take(); failure != nil {
			return errors.Join(err, fmt.Errorf("%s: %w (its log is %s)", entrant, failure, current.broker.logPath))
		}
		if current.ownFailures != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", entrant, current.ownFailures))
		}
	}
	return err
}

// filter returns the elements that keep accepts.
func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(element T) bool { return !keep(element) })
}
