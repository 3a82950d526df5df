package config

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	// usualHeapBytes is the -Xmx of Apache's image.
	usualHeapBytes = 1 << 30
	// maxMemoryPercent is how much of the process's memory memoryUsage may be. The rest is for what the broker holds
	// beside that limit, most of which is in proportion to it, and for garbage.
	maxMemoryPercent = 40
)

// heapBytes returns the size of the heap that ActiveMQ would have.
func (s Source) heapBytes() (int64, error) {
	var size, percentage string
	for _, option := range s.jvmOptions() {
		if value, found := strings.CutPrefix(option, "-Xmx"); found {
			size = value
		} else if value, found := strings.CutPrefix(option, "-XX:MaxHeapSize="); found {
			size = value
		} else if value, found := strings.CutPrefix(option, "-XX:MaxRAMPercentage="); found {
			percentage = value
		}
	}
	switch {
	case size != "":
		bytes, err := parseSize(size)
		if err != nil || bytes <= 0 {
			return 0, fmt.Errorf("the heap size %q in ActiveMQ's variables is not one such as -Xmx2G", size)
		}
		return bytes, nil
	case percentage != "":
		part, err := strconv.ParseFloat(percentage, 64)
		if inRange := part > 0 && part <= 100; err != nil || !inRange {
			return 0, fmt.Errorf("MaxRAMPercentage=%q in ActiveMQ's variables is not a percentage", percentage)
		}
		memory, err := usableMemory()
		if err != nil {
			return 0, fmt.Errorf("the size of the memory is unknown (%w); set a limit in place of percentOfJvmHeap", err)
		}
		return int64(float64(memory) * part / 100), nil
	}
	return usualHeapBytes, nil
}

// fitMemory lowers memoryUsage to what a process with so much memory can afford, and says so if the file has set it.
func (l *loader) fitMemory(processBytes int64) {
	limit, most := &l.Options.Broker.Limits.MemoryBytes, share(processBytes, maxMemoryPercent)
	if *limit <= most {
		return
	}
	*limit = most
	if l.memoryUsage != nil {
		l.ignore(l.memoryUsage, fmt.Sprintf(`it is lowered to %d MiB, %d%% of the memory that the process may use; adjustUsageLimits="false" keeps it`,
			most>>20, maxMemoryPercent))
	}
}
