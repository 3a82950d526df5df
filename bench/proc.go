package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Lines of /proc/PID/status.
const (
	residentMemory = "VmRSS"
	peakMemory     = "VmHWM"
)

// cpuMeter notes the CPU time of a broker and its client, before a run and after it.
type cpuMeter struct {
	broker, client     *os.Process
	ofBroker, ofClient []time.Duration
}

func (m *cpuMeter) mark() error {
	ofBroker, err := cpuTime(m.broker)
	if err != nil {
		return err
	}
	ofClient, err := cpuTime(m.client)
	m.ofBroker, m.ofClient = append(m.ofBroker, ofBroker), append(m.ofClient, ofClient)
	return err
}

// throughput gives a sample of each of the throughputFigures.
func (m *cpuMeter) throughput(messages, seconds float64) ([]float64, error) {
	if messages == 0 {
		return nil, errors.New("nothing was sent")
	}
	each := func(marks []time.Duration) float64 { return float64((marks[1] - marks[0]).Microseconds()) / messages }
	return []float64{messages / seconds, each(m.ofBroker), each(m.ofClient)}, nil
}

// memoryMiB reads residentMemory or peakMemory.
func memoryMiB(process *os.Process, name string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
	if err != nil {
		return 0, err
	}
	return parseMemoryMiB(string(status), name)
}

func parseMemoryMiB(status, name string) (float64, error) {
	for line := range strings.Lines(status) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] == name+":" && fields[2] == "kB" {
			kibibytes, err := strconv.ParseUint(fields[1], 10, 64)
			return float64(kibibytes) / 1024, err
		}
	}
	return 0, fmt.Errorf("the process status has no %s: the process may have ended", name)
}
