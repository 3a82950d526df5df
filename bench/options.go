package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// The driver numbers each message in its first 8 bytes, and the connector takes frames of up to 32 MiB.
	minimumBodyBytes = 8
	maximumBodyBytes = 30 << 20
	// The harness takes two minutes of silence from the driver for a hang.
	maximumDuration = time.Minute
)

// Sizes are the settings that results must share to be compared.
type Sizes struct {
	BodyBytes     int    `json:"bodyBytes"`
	Connections   int    `json:"connections"`
	Backlog       int    `json:"backlog"`
	GodwitBacklog int    `json:"godwitBacklog"`
	Secure        bool   `json:"secure"`
	JDBC          string `json:"jdbc"`
	// Store is empty for KahaDB.
	Store     string        `json:"store"`
	SyncDelay time.Duration `json:"syncDelay"`
	Scale     int           `json:"scale"`
}

type options struct {
	Sizes
	brokers      []contestant
	workloads    []workload
	duration     time.Duration
	warmUp       time.Duration
	limit        time.Duration
	runs         int
	chart        string
	merge        bool
	godwitBinary string
	baseline     string
	built        bool
	out          string
}

func parseOptions(arguments []string, usage io.Writer) (options, error) {
	var chosen options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	brokers := flags.String("brokers", "stock,tuned,artemis,rabbitmq,mosquitto,nats,godwit", "the brokers to run, in order; empty with -merge to print saved results")
	pattern := flags.String("workloads", "", "a `regexp` that chooses among "+workloadNames())
	flags.DurationVar(&chosen.duration, "duration", 3*time.Second, "how long producers send in one run")
	flags.DurationVar(&chosen.warmUp, "warmup", time.Minute, "load before measuring; a broker without a JVM gets a quarter if another has warmed the driver, and 2s if it needs no driver")
	flags.IntVar(&chosen.runs, "runs", 3, "runs of each workload")
	flags.IntVar(&chosen.BodyBytes, "size", 1024, "`bytes` in a body")
	flags.IntVar(&chosen.Connections, "connections", 5000, "idle connections to hold")
	flags.IntVar(&chosen.Backlog, "backlog", 1_000_000, "`messages` stored when a broker is killed")
	flags.IntVar(&chosen.GodwitBacklog, "godwit-backlog", 10_000_000, "`messages` that Godwit goes on to store for its peak memory")
	flags.BoolVar(&chosen.Secure, "secure", false, "use TLS, a login and authorization; for the OpenWire rows on stock, tuned and godwit")
	flags.StringVar(&chosen.JDBC, "jdbc", "", "store in the database at this JDBC `URL`, deleting the messages there; for stock and godwit")
	flags.StringVar(&chosen.Store, "store", "", "memory or mkahadb, in place of KahaDB; for stock and godwit")
	flags.DurationVar(&chosen.SyncDelay, "sync-delay", 0, "time to add to each of a broker's syncs, as a slower disk would")
	flags.IntVar(&chosen.Scale, "scale", 1, "a `factor` for the wide rows' counts of properties, consumers, queues and cold messages")
	flags.DurationVar(&chosen.limit, "limit", 20*time.Minute, "how long a broker may take over all the runs of one workload")
	flags.StringVar(&chosen.chart, "chart", "", "write a chart of the headline rates to this SVG `file`")
	flags.BoolVar(&chosen.merge, "merge", false, "show the latest saved results of the brokers that are not run")
	flags.StringVar(&chosen.godwitBinary, "godwit", "", "a prebuilt Godwit `binary` to run, in place of building one")
	flags.StringVar(&chosen.baseline, "baseline", "", "another Godwit `binary`, which runs as the broker baseline and is compared row by row")
	flags.BoolVar(&chosen.built, "built", false, "do not run Maven, as an earlier invocation has built the driver and the rivals")
	flags.StringVar(&chosen.out, "out", "", "the `folder` for data, logs and results (default bench/out)")
	if err := flags.Parse(arguments); err != nil {
		return options{}, err
	}
	if flags.NArg() > 0 {
		return options{}, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	for name := range strings.FieldsFuncSeq(*brokers, func(r rune) bool { return r == ',' }) {
		if !slices.Contains(contestants, contestant(name)) {
			return options{}, fmt.Errorf("-brokers: %q is not among %v", name, contestants)
		}
		chosen.brokers = append(chosen.brokers, contestant(name))
	}
	matcher, err := regexp.Compile(*pattern)
	if err != nil {
		return options{}, fmt.Errorf("-workloads: %w", err)
	}
	chosen.workloads = filter(workloads, func(w workload) bool { return matcher.MatchString(w.name) })
	return chosen, chosen.validate()
}

func (o options) validate() error {
	switch {
	case len(o.brokers) == 0 && !o.merge:
		return errors.New("-brokers may be empty only with -merge")
	case slices.Contains(o.brokers, baseline) != (o.baseline != ""):
		return errors.New("-baseline and the broker baseline in -brokers need each other")
	case len(o.workloads) == 0:
		return errors.New("-workloads matches none of " + workloadNames())
	case o.BodyBytes < minimumBodyBytes || o.BodyBytes > maximumBodyBytes:
		return fmt.Errorf("-size must be from %d to %d", minimumBodyBytes, maximumBodyBytes)
	case o.duration < 100*time.Millisecond || o.duration > maximumDuration:
		return fmt.Errorf("-duration must be from 100ms to %v", maximumDuration)
	case o.Secure && (len(lightProtocols(o.workloads)) > 0 || slices.Contains(o.brokers, artemis)):
		return errors.New("-secure needs -workloads and -brokers that leave only OpenWire rows on stock, tuned and godwit")
	case !slices.Contains([]string{"", "memory", "mkahadb"}, o.Store) || o.Store != "" && o.JDBC != "":
		return errors.New("-store must be memory or mkahadb, and without -jdbc")
	case o.JDBC+o.Store != "" && (slices.ContainsFunc(o.workloads, func(w workload) bool { return w.once == nil }) ||
		slices.ContainsFunc(o.brokers, func(c contestant) bool { return c != stock && c != godwit && c != baseline })):
		return errors.New("-jdbc and -store need -brokers among stock and godwit, and -workloads without the rows of many clients, restarts or bridges")
	case o.SyncDelay < 0 || o.SyncDelay > 0 && o.JDBC != "":
		return errors.New("-sync-delay must not be negative, and does not reach the database of -jdbc")
	case o.limit <= 0:
		return errors.New("-limit must be positive")
	case o.warmUp < 0:
		return errors.New("-warmup must not be negative")
	case min(o.runs, o.Connections, o.Backlog, o.Scale) < 1:
		return errors.New("-runs, -connections, -backlog and -scale must be at least 1")
	case o.GodwitBacklog < o.Backlog:
		return errors.New("-godwit-backlog must be at least -backlog")
	}
	return nil
}

func workloadNames() string {
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return strings.Join(names, ", ")
}
