package main

import (
	"errors"
	"fmt"
	"log"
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
	followers          brokersMeter
}

func newCPUMeter(b *broker, client *os.Process) *cpuMeter {
	return &cpuMeter{broker: b.process, client: client, followers: brokersMeter{brokers: b.followers}}
}

func (m *cpuMeter) mark() error {
	ofBroker, err := cpuTime(m.broker)
	if err != nil {
		return err
	}
	ofClient, err := cpuTime(m.client)
	m.ofBroker, m.ofClient = append(m.ofBroker, ofBroker), append(m.ofClient, ofClient)
	return errors.Join(err, m.followers.mark())
}

// throughput gives a sample of each of the throughputFigures.
func (m *cpuMeter) throughput(messages, seconds float64) ([]float64, error) {
	if messages == 0 {
		return nil, errors.New("nothing was sent")
	}
	if len(m.followers.brokers) > 0 {
		log.Printf("  CPU of each follower %.2f", m.followers.microsecondsPer(messages))
	}
	each := func(marks []time.Duration) float64 { return float64((marks[1] - marks[0]).Microseconds()) / messages }
	return []float64{messages / seconds, each(m.ofBroker), each(m.ofClient)}, nil
}

// brokersMeter notes the CPU time of several brokers, before a run and after it.
type brokersMeter struct {
	brokers       []*broker
	before, after []time.Duration
}

func (m *brokersMeter) mark() error {
	m.before, m.after = m.after, nil
	for _, b := range m.brokers {
		used, err := cpuTime(b.process)
		if err != nil {
			return err
		}
		m.after = append(m.after, used)
	}
	return nil
}

// microsecondsPer gives, for each broker, what it has used between the last two marks for one of so many messages.
func (m *brokersMeter) microsecondsPer(messages float64) (each samples) {
	for i := range m.brokers {
		each = append(each, float64((m.after[i]-m.before[i]).Microseconds())/messages)
	}
	return each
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
