package replicated

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// Once two nodes have proved themselves (channel.go), they exchange frames. Integers are little-endian.
//
//	frame    | length of the body 4 | kind 1 | body |
//
//	nodeInfo  | JSON |
//	message  | group 8 | type 8 | from 8 | to 8 | term 8 | log term 8 | index 8 | commit 8 | hint 8 | flags 8 | entries |
//	entry    | term 8 | length 4 | is a membership 1 | data |, whose index follows the one before
//	number   | 8 |
//	data     | an encoded snapshot, or the record of a stored message |
//	none     | |
type frameKind byte

const (
	nodeInfoFrame frameKind = iota + 1
	messageFrame
	numberFrame
	dataFrame
	noneFrame
)

const (
	// maxFrameBytes holds the journal's largest batch, behind the most that an entry has before its last.
	maxFrameBytes      = store.MaxBatchBytes*3/2 + 16<<20
	maxNodeInfoBytes   = 64 << 10
	messageHeaderBytes = 80
	entryHeaderBytes   = 13
)

const (
	flagReject = 1 << iota
	flagTransfer
)

// msgLargeEntry, a type that Raft never sends, announces a large entry by its Index. Commit is the ticks to allow for it.
const msgLargeEntry = pb.MsgBeat

// transferContext is what Raft puts in the vote that a leader has asked for. It is the only context in use.
const transferContext = "CampaignTransfer"

var (
	little       = binary.LittleEndian
	errMalformed = errors.New("a replica has sent a malformed frame")

	messageTypes = []pb.MessageType{
		pb.MsgApp, pb.MsgAppResp, pb.MsgHeartbeat, pb.MsgHeartbeatResp, pb.MsgVote, pb.MsgVoteResp, pb.MsgPreVote,
		pb.MsgPreVoteResp, pb.MsgTimeoutNow, pb.MsgSnap, msgLargeEntry,
	}
)

// envelope is a message, and the group of its sender, which is zero for a blank one.
type envelope struct {
	*pb.Message
	group uint64
}

// frameWriter keeps its first error for Flush.
type frameWriter struct{ *bufio.Writer }

func (w frameWriter) put(data []byte) { _, _ = w.Write(data) }

func (w frameWriter) begin(kind frameKind, length int) {
	w.put(append(little.AppendUint32(w.AvailableBuffer(), uint32(length)), byte(kind)))
}

func (w frameWriter) frame(kind frameKind, body []byte) error {
	w.begin(kind, len(body))
	_, err := w.Write(body)
	return err
}

func (w frameWriter) number(value uint64) error {
	return w.frame(numberFrame, little.AppendUint64(nil, value))
}

func (w frameWriter) nodeInfo(p *nodeInfo) error {
	body, err := json.Marshal(p)
	return errors.Join(err, w.frame(nodeInfoFrame, body))
}

func (w frameWriter) message(m envelope) error {
	length := messageHeaderBytes
	for _, e := range m.GetEntries() {
		length += entryHeaderBytes + len(e.GetData())
	}
	var flags uint64
	if m.GetReject() {
		flags |= flagReject
	}
	if string(m.GetContext()) == transferContext {
		flags |= flagTransfer
	}
	w.begin(messageFrame, length)
	header := w.AvailableBuffer()
	for _, field := range [...]uint64{
		m.group, uint64(m.GetType()), m.GetFrom(), m.GetTo(), m.GetTerm(), m.GetLogTerm(), m.GetIndex(), m.GetCommit(), m.GetRejectHint(), flags,
	} {
		header = little.AppendUint64(header, field)
	}
	_, err := w.Write(header)
	for _, e := range m.GetEntries() {
		w.put(append(little.AppendUint32(little.AppendUint64(w.AvailableBuffer(), e.GetTerm()), uint32(len(e.GetData()))), byte(e.GetType())))
		_, err = w.Write(e.GetData())
	}
	return err
}

// readFrame returns a body of its own, of up to limit bytes.
func readFrame(from io.Reader, limit uint32) (frameKind, []byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return 0, nil, cutShort(err)
	}
	length := little.Uint32(header[:])
	if length > limit {
		return 0, nil, fmt.Errorf("%w: it has %d bytes", errMalformed, length)
	}
	body := make([]byte, length)
	_, err := io.ReadFull(from, body)
	return frameKind(header[4]), body, cutShort(err)
}

// cutShort keeps the end of a connection from passing for the end of what it carries.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// expectFrame reads a frame that must be of one kind.
func expectFrame(from io.Reader, kind frameKind, limit uint32) ([]byte, error) {
	found, body, err := readFrame(from, limit)
	if err == nil && found != kind {
		err = errMalformed
	}
	return body, err
}

// readData returns the body of a data frame, or io.EOF for a frame that says that there is none.
func readData(from io.Reader) ([]byte, error) {
	kind, body, err := readFrame(from, maxFrameBytes)
	switch {
	case err != nil || kind == dataFrame:
		return body, err
	case kind == noneFrame:
		return nil, io.EOF
	}
	return nil, errMalformed
}

func readNumber(from io.Reader) (uint64, error) {
	body, err := expectFrame(from, numberFrame, 8)
	if err == nil && len(body) < 8 {
		err = errMalformed
	}
	if err != nil {
		return 0, err
	}
	return little.Uint64(body), nil
}

func readNodeInfo(from io.Reader) (p nodeInfo, _ error) {
	body, err := expectFrame(from, nodeInfoFrame, maxNodeInfoBytes)
	if err == nil && (json.Unmarshal(body, &p) != nil || p.ID == 0) {
		err = errMalformed
	}
	return p, err
}

// decodeMessage returns a message whose entries point into body.
func decodeMessage(body []byte) (envelope, error) {
	if len(body) < messageHeaderBytes {
		return envelope{}, errMalformed
	}
	f := new([messageHeaderBytes / 8]uint64)
	for i := range f {
		f[i] = little.Uint64(body[8*i:])
	}
	kind, flags := pb.MessageType(f[1]), f[9]
	m := &pb.Message{Type: &kind, From: &f[2], To: &f[3], Term: &f[4], LogTerm: &f[5], Index: &f[6], Commit: &f[7], RejectHint: &f[8]}
	if flags&flagReject != 0 {
		m.Reject = new(true)
	}
	if flags&flagTransfer != 0 {
		m.Context = []byte(transferContext)
	}
	if uint64(kind) != f[1] || !slices.Contains(messageTypes, kind) || flags > flagReject|flagTransfer {
		return envelope{}, errMalformed
	}
	for rest := body[messageHeaderBytes:]; len(rest) > 0; {
		if kind != pb.MsgApp || len(rest) < entryHeaderBytes || rest[12] > 1 || uint64(little.Uint32(rest[8:])) > uint64(len(rest)-entryHeaderBytes) {
			return envelope{}, errMalformed
		}
		end := entryHeaderBytes + int(little.Uint32(rest[8:]))
		id := journal.EntryID{Term: little.Uint64(rest), Index: m.GetIndex() + 1 + uint64(len(m.Entries))}
		m.Entries = append(m.Entries, newEntry(journal.Entry{EntryID: id, Data: rest[entryHeaderBytes:end:end], IsMembership: rest[12] == 1}))
		rest = rest[end:]
	}
	return envelope{m, f[0]}, nil
}
