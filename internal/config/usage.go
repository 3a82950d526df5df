package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// usageRules are the broker-wide limits.
func (l *loader) usageRules(s *storage) []rule {
	limits := &l.Options.Broker.Limits
	adjust := true
	l.later(&node{}, always(func() {
		// A machine that does not tell its memory leaves the limit as it is written.
		if memory, err := usableMemory(); err == nil {
			l.Options.ProcessMemoryBytes = memory
		}
		if adjust && l.Options.ProcessMemoryBytes > 0 {
			l.Options.MaxMemoryUsageBytes = share(l.Options.ProcessMemoryBytes, maxMemoryPercent)
			l.fitMemory(l.Options.ProcessMemoryBytes)
		}
	}))
	usage := element("systemUsage usageManager", "The limits of the whole broker.", func(*node) scope {
		return scope{rules: []rule{
			flag("sendFailIfNoSpace", &limits.WhenFull.Fail, "Refuses a send that meets a limit, at once or after holding it for so long."),
			millis("sendFailIfNoSpaceAfterTimeout", &limits.WhenFull.FailAfter, likewise),
			oneOf("memoryUsage", element("memoryUsage", "Bounds the messages that have to stay in memory.", l.memoryScope)),
			oneOf("storeUsage", l.diskRule("storeUsage", &limits.StoreBytes, &s.Options.Store.Journal, "Bounds the journal.")),
			oneOf("tempUsage", l.diskRule("tempUsage", &limits.TempBytes, &s.Options.Store.Spool, "Bounds the spool of non-persistent messages.")),
			ignored("jobSchedulerUsage", "scheduled messages are in the journal, and count towards storeUsage"),
			ignored("name checkLimitsLogLevel", "it changes only ActiveMQ's log"),
			ignored("adapter jobSchedulerStore tempStore sendFailIfNoSpaceExplicitySet", wiredItself),
		}}
	})
	return []rule{
		oneOf("systemUsage usageManager memoryManager", usage).lastCounting(),
		oneOf("producerSystemUsage", usage),
		flag("adjustUsageLimits", &adjust, "Keeps `memoryUsage` within 40% of the memory that the process may use."),
		ignored("splitSystemUsageForProducersConsumers producerSystemUsagePortion consumerSystemUsagePortion consumerSystemUsage",
			"it keeps memory for dispatch, which no limit holds up in Godwit"),
		ignored("diskUsageCheckRegrowThreshold schedulePeriodForDiskUsageCheck", "a full disk is noticed at the write that meets it"),
	}
}

func share(whole int64, percent int) int64 { return max(whole/100*int64(percent), 1) }

func limitRules(bytes *int64) []rule {
	return []rule{size("limit", bytes, "The limit; 0 is none."), ignored("name percentUsageMinDelta pollingTime", noTuning),
		ignored("store usage percentUsage portion usagePortion", wiredItself)}
}

func (l *loader) memoryScope(at *node) scope {
	l.memoryUsage = at
	bytes := &l.Options.Broker.Limits.MemoryBytes
	var part int
	return scope{
		rules: append(limitRules(bytes), percent("percentOfJvmHeap", &part,
			"The limit, as a percentage of ActiveMQ's heap: the `-Xmx` in `ACTIVEMQ_OPTS` or `ACTIVEMQ_OPTS_MEMORY`, else 1 GiB.").withDefault("")),
		finish: func() error {
			if part == 0 {
				return nil
			}
			heap, err := l.source.heapBytes()
			if err != nil {
				return err
			}
			*bytes = share(heap, part)
			return nil
		},
	}
}

// diskRule is a limit on a folder that is known only later.
func (l *loader) diskRule(name string, bytes *int64, folder *string, about string) rule {
	return element(name, about, func(at *node) scope {
		var part int
		var total int64
		l.later(at, func() (err error) {
			if part == 0 || l.Options.Store.Memory {
				return nil
			}
			if total == 0 {
				total, err = diskAround(*folder)
			}
			*bytes = share(total, part)
			return err
		})
		return scope{rules: append(limitRules(bytes),
			between("percentLimit", &part, 0, 100, "The limit, as a percentage of the disk's size, or of `total`."),
			size("total", &total, likewise).withDefault(""),
		)}
	})
}

// diskAround returns the size of the disk on which a folder is, or will be made.
func diskAround(folder string) (int64, error) {
	total, err := diskBytes(folder)
	if parent := filepath.Dir(folder); errors.Is(err, fs.ErrNotExist) && parent != folder {
		return diskAround(parent)
	} else if err != nil {
		return 0, fmt.Errorf("the size of the disk is unknown (%w); set a limit in place of percentLimit", err)
	}
	return total, nil
}
