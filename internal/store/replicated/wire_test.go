package replicated

import (
	"bufio"
	"bytes"
	"reflect"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/godwit-mq/godwit/internal/store/journal"
)

func encoded(t testing.TB, write func(frameWriter) error) []byte {
	var data bytes.Buffer
	w := frameWriter{bufio.NewWriterSize(&data, 16)}
	if err := write(w); err != nil || w.Flush() != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

// The fields are those that every release of protocol version 1 sends.
func TestHeartbeatsAndNoticesKeepTheirLayout(t *testing.T) {
	heartbeat := &pb.Message{Type: pb.MsgHeartbeat.Enum(), From: new(uint64(2)), To: new(uint64(3)), Term: new(uint64(4)), Commit: new(uint64(5))}
	for fields, sent := range map[[10]uint64]envelope{
		{7, 8, 2, 3, 4, 0, 90, 5, 80, 0}: {Message: heartbeat, group: 7, progress: progress{committed: 90, acknowledged: 80}},
		{7, 1, 2, 3, 0, 0, 90, 33, 0, 0}: {largeEntry: &largeEntry{from: 2, to: 3, index: 90, graceTicks: 33}, group: 7},
	} {
		var body []byte
		for _, field := range fields {
			body = little.AppendUint64(body, field)
		}
		if frame := encoded(t, func(w frameWriter) error { return w.message(sent) }); !bytes.HasSuffix(frame, body) {
			t.Errorf("%v was written as %x", fields, frame)
		}
		got, err := decodeMessage(body)
		if err != nil || got.progress != sent.progress || got.GetCommit() != sent.GetCommit() || !reflect.DeepEqual(got.largeEntry, sent.largeEntry) {
			t.Errorf("%v was read as %+v, with error %v", fields, got, err)
		}
	}
}

// FuzzFrames reads the input as each kind of frame. A message that is accepted must be written back the same.
func FuzzFrames(f *testing.F) {
	change, _ := proto.Marshal(membership{Group: 7, Members: []member{{1, "a:1", true}, {2, "b:1", false}}}.change())
	for _, m := range []*pb.Message{
		{Type: pb.MsgApp.Enum(), Index: new(uint64(4)), Entries: []*pb.Entry{
			newEntry(journal.Entry{Data: []byte("data")}), newEntry(journal.Entry{Data: change, IsMembership: true}), newEntry(journal.Entry{}),
		}},
		{Type: pb.MsgVote.Enum(), Context: []byte(transferContext)},
		{Type: pb.MsgAppResp.Enum(), Reject: new(true), RejectHint: new(uint64(3))},
	} {
		f.Add(encoded(f, func(w frameWriter) error { return w.message(envelope{Message: m, group: 7}) }))
	}
	f.Add(encoded(f, func(w frameWriter) error { return w.nodeInfo(&nodeInfo{Address: "a:1", ID: 1, Peers: []string{"a:1"}}) }))
	f.Add(encoded(f, func(w frameWriter) error { return w.number(9) }))
	f.Add(change)
	f.Add([]byte("a%3A1,00ff"))
	f.Fuzz(func(t *testing.T, input []byte) {
		if p, err := readNodeInfo(bytes.NewReader(input)); err == nil && p.ID == 0 {
			t.Error("a nodeInfo has no id")
		}
		if _, err := readNumber(bytes.NewReader(input)); err == nil && len(input) < 13 {
			t.Error("a number was cut short")
		}
		if r, err := decodeMembership(input); err == nil && len(snapshotOf(journal.EntryID{}, r).GetMetadata().GetConfState().GetVoters()) == 0 {
			t.Error("a membership has no voter")
		}
		for _, address := range parseRegistered([]string{string(input)}).addresses {
			if address == "" {
				t.Error("an empty address is registered")
			}
		}
		body, err := expectFrame(bytes.NewReader(input), messageFrame, 1<<16)
		if err != nil {
			return
		}
		if m, err := decodeMessage(body); err == nil {
			if again := encoded(t, func(w frameWriter) error { return w.message(m) }); !bytes.HasPrefix(input, again) {
				t.Errorf("%x was written back as %x", input, again)
			}
		}
	})
}
