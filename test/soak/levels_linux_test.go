package soak

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/store"
)

const mebibyte = 1 << 20

// gauge is something that has to level off.
type gauge struct {
	name string
	read func(*broker) float64
	// slack is by how much it may grow, beside a tenth.
	slack float64
}

var gauges = [...]gauge{
	{"memory MiB", func(b *broker) float64 { return b.metric("process_resident_memory_bytes") / mebibyte }, 8},
	{"goroutines", func(b *broker) float64 { return b.metric("go_goroutines") }, 5},
	{"descriptors", (*broker).descriptors, 12},
	{"disk MiB", func(b *broker) float64 { return b.storedBytes() / mebibyte }, 16},
}

// fillDuplicateIndex sends a message from as many producers as the store remembers. The run's own clients would take an
// hour for that, and the memory would grow all the while.
func (s *soak) fillDuplicateIndex() {
	s.visitByOpenWire(func(l *openWireLink) (err error) {
		var replies []client.Reply
		for n := range store.MaxIndexedProducers {
			id := message.ID{Producer: message.ClientID{Connection: l.conn.ID(), Session: int64(n)}, Sequence: 1}
			body := message.Body{Kind: message.BytesBody, Bytes: []byte{byte(n)}}
			replies = append(replies, l.conn.Pipeline(message.Content{Header: message.Header{ID: id, Destination: ballast, Persistent: true}, Body: body}))
			s.ballast = append(s.ballast, body.Bytes)
		}
		for _, reply := range replies {
			err = cmp.Or(err, reply.Wait())
		}
		return err
	})
	s.dropBallast()
}

// sample is what the gauges read after a drain.
type sample [len(gauges)]float64

func (b *broker) measure() (s sample) {
	for i, g := range gauges {
		s[i] = g.read(b)
	}
	return s
}

func (b *broker) metric(name string) (value float64) {
	_, rest, _ := bytes.Cut(b.get("/metrics"), []byte("\n"+name+" "))
	_, err := fmt.Fscan(bytes.NewReader(rest), &value)
	b.must(err)
	return value
}

// descriptors leaves out those of segments that still exist. History keeps many small ones, and the journal's bounded
// set of open segments takes longer to fill than a short run lasts.
func (b *broker) descriptors() (count float64) {
	open, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", b.process.Process.Pid))
	b.must(err)
	segmentFiles := map[string]bool{}
	for _, descriptor := range open {
		file, _ := os.Readlink(descriptor) // It may have been closed since. The name of a deleted file ends in " (deleted)".
		if kind := filepath.Ext(file); (kind == ".log" || kind == ".index") && !segmentFiles[file] {
			segmentFiles[file] = true
		} else {
			count++
		}
	}
	return count
}

func (b *broker) storedBytes() (total float64) {
	b.must(filepath.Walk(b.path(data), func(_ string, file fs.FileInfo, err error) error {
		if err == nil {
			total += float64(file.Size())
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}))
	return total
}

// segments returns the number of the journal's newest.
func (b *broker) segments() (number int) {
	files, err := filepath.Glob(b.path(data + "/kahadb.godwit/journal/*.log"))
	if b.must(err); len(files) > 0 {
		_, err = fmt.Sscanf(filepath.Base(slices.Max(files)), "%d", &number)
		b.must(err)
	}
	return number
}

const rowFormat = "%8v %9v %9v %9v"

func (s *soak) printHeading() {
	line := fmt.Sprintf(rowFormat, "time", "messages", "restarts", "segments")
	for _, g := range gauges {
		line += fmt.Sprintf("%13s", g.name)
	}
	s.t.Log(line)
}

func (s *soak) print(elapsed time.Duration, now sample) {
	line := fmt.Sprintf(rowFormat, elapsed.Round(time.Second), s.ledger.next(), s.life-1, s.segments())
	for _, value := range now {
		line += fmt.Sprintf("%13.0f", value)
	}
	s.t.Log(line)
}

// checkLevel compares the second quarter of one life's samples with the last. The first is for warming up.
func (s *soak) checkLevel(samples []sample) {
	quarter := len(samples) / 4
	if quarter == 0 {
		s.t.Errorf("%d rounds without a restart are too few to show a level; raise -length or lower -rate", len(samples))
		return
	}
	for i, g := range gauges {
		median := func(some []sample) float64 {
			return slices.SortedFunc(slices.Values(some), func(a, b sample) int { return cmp.Compare(a[i], b[i]) })[len(some)/2][i]
		}
		early, late := median(samples[quarter:2*quarter]), median(samples[len(samples)-quarter:])
		if s.t.Logf("%s: from %.0f to %.0f", g.name, early, late); late > 1.1*early+g.slack {
			s.t.Errorf("%s does not level off", g.name)
		}
	}
}
