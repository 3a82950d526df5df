package kahadb

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func textMessage(text string) Message { return Message{ID: "ID:test:1:1:" + text, Frame: []byte(text)} }

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	messages, jobs := t.TempDir(), filepath.Join(t.TempDir(), "scheduler")
	w, orders, branch := NewWriter(messages), Destination{Name: "café🐦"}, XID{Format: -7, Global: "global"}
	w.Queue("empty")
	w.Add(orders, textMessage("1"))
	w.Flush()
	w.Add(orders, textMessage("2"))
	w.PreparedAck(branch, orders, textMessage("1").ID, "", []byte("ack"))
	w.PreparedSend(branch, Destination{Name: "out"}, textMessage("3"))
	w.Prepare(branch)
	must(t, w.Close())
	w = NewWriter(jobs)
	w.Job([]byte("for ever"), Job{ID: "job", Due: 5, Period: 1000, Repeats: -1})
	must(t, w.Close())
	expect(t, []string{messages, jobs}, map[string]string{
		"empty": "", "out": "", "café🐦": "1 by global, 2", "global": "3 to out", "scheduler": "for ever -1x1000",
	})
}

func TestALogEndsBeforeItOutgrowsActiveMQsSize(t *testing.T) {
	folder := t.TempDir()
	w, frame := NewWriter(folder), make([]byte, logBytes/3)
	for n := range 3 {
		w.Add(Destination{Name: "large"}, Message{ID: fmt.Sprint(n), Frame: frame})
	}
	must(t, w.Close())
	found, err := Find([]string{folder})
	must(t, err)
	c := new(contents)
	must(t, Read(t.Context(), found, c))
	if !slices.Equal(found[0].logs, []int32{1, 2}) || len(c.damage) > 0 {
		t.Errorf("got the logs %v, with the damage %q", found[0].logs, c.damage)
	}
}

func TestEachSubscriptionGetsItsOwnBacklog(t *testing.T) {
	for seed := range uint64(30) {
		random, folder := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		subscriptions := []Subscription{{"a", []byte("a")}, {"b", []byte("b")}, {"c", []byte("c")}, {"idle", []byte("idle")}}
		w, want := NewWriter(folder), map[string]string{"a": "", "b": "", "c": "", "idle": ""}
		topic, wantOutOfOrder := w.Topic("prices", subscriptions), make([]bool, len(subscriptions))
		for n := range random.IntN(6) {
			interests := []Interest{Interest(random.IntN(3)), Interest(random.IntN(3)), Interest(random.IntN(3)), Consumed}
			interests[random.IntN(3)] = Awaited
			topic.Add(textMessage(fmt.Sprint(n)), interests)
			for i, s := range subscriptions {
				wantOutOfOrder[i] = wantOutOfOrder[i] || interests[i] == Consumed && want[s.Key] != ""
				if interests[i] == Awaited {
					want[s.Key] = strings.TrimPrefix(fmt.Sprint(want[s.Key], ", ", n), ", ")
				}
			}
		}
		outOfOrder := topic.Close()
		must(t, w.Close())
		expect(t, []string{folder}, want)
		for i, wanted := range wantOutOfOrder {
			if slices.Contains(outOfOrder, i) != wanted {
				t.Errorf("seed %d: %v are out of order, want %v", seed, outOfOrder, wantOutOfOrder)
			}
		}
	}
}

func TestEveryFolderOfAnMKahaDBIsFound(t *testing.T) {
	root := t.TempDir()
	long := Destination{Name: strings.Repeat("long.", 20) + ">"}
	for i, name := range []string{FilterFolder(Destination{}), "0", FilterFolder(long), DestinationFolder(long), "archive"} {
		w := NewWriter(filepath.Join(root, name))
		w.Queue(fmt.Sprint(i))
		must(t, w.Close())
	}
	expect(t, []string{root}, map[string]string{"0": "", "1": "", "2": "", "3": ""})
}

func TestFoldersHaveMKahaDBsNames(t *testing.T) {
	long := Destination{Name: strings.Repeat("a", 60) + "€"}
	for _, name := range [][2]string{
		{FilterFolder(Destination{}), "#210"},
		{FilterFolder(Destination{Topic: true, Name: "prices.*"}), "topic#3a#2f#2fprices.#2a"},
		{FilterFolder(long), strings.Repeat("a", 59) + "#20ac"},
		{DestinationFolder(Destination{Name: "../x"}), "queue#3a#2f#2f..#2fx"},
		{DestinationFolder(long)[:15], "queue#3a#2f#2fa"},
	} {
		if name[0] != name[1] {
			t.Errorf("got %q, want %q", name[0], name[1])
		}
	}
}
