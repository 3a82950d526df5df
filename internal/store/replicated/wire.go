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
//	node info  | JSON |
//	message    | group 8 | type 8 | from 8 | to 8 | term 8 | log term 8 | index 8 | commit 8 | hint 8 | flags 8 | entries |
//	entry      | term 8 | length 4 | changes the membership 1 | data |, whose index follows the one before
//	number     | 8 |
//	data       | an encoded snapshot, or the record of a stored message |
//	none       | |
//
// Two types of message have other fields after the term:
//
//	heartbeat    | log term 8 | committed 8 | commit 8 | acknowledged 8 | flags 8 |
//	large entry  | zero 8 | index 8 | grace ticks 8 | zero 16 |, with a term of zero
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

// largeEntryType is that of a largeEntry on the wire. No message that Raft sends has it.
const largeEntryType = 1

// transferContext is what Raft puts in the vote that a leader has asked for. It is the only context in use.
const transferContext = "CampaignTransfer"

var (
	little       = binary.LittleEndian
	errMalformed = errors.New("a replica has sent a malformed frame")

	messageTypes = []pb.MessageType{
		pb.MsgApp, pb.MsgAppResp, pb.MsgHeartbeat, pb.MsgHeartbeatResp, pb.MsgVote, pb.MsgVoteResp, pb.MsgPreVote,
		pb.MsgPreVoteResp, pb.MsgTimeoutNow, pb.MsgSnap,
	}
)

// envelope is what a message frame carries: a message of Raft's, or else the notice of a large entry.
type envelope struct {
	*pb.Message
	largeEntry *largeEntry
	// group is the sender's, or zero if that belongs to none yet.
	group uint64
	// progress comes with a heartbeat.
	progress progress
}

// progress is what a leader tells a follower beside Raft's heartbeat.
type progress struct {
	// committed is the leader's own commit index, from which the follower works out its lag.
	committed uint64
	// acknowledged is the last index that the follower has acknowledged. If its log is shorter, it has lost entries.
	acknowledged uint64
}

func (e envelope) recipient() uint64 {
	if e.largeEntry != nil {
		return e.largeEntry.to
	}
	return e.GetTo()
}

// The positions of the fields in a messageHeader.
const (
	atGroup = iota
	atType
	atFrom
	atTo
	atTerm
	atLogTerm
	atIndex
	atCommit
	atHint
	atFlags

	atCommitted    = atIndex
	atAcknowledged = atHint
	atGraceTicks   = atCommit
)

type messageHeader [messageHeaderBytes / 8]uint64

func (e envelope) header() messageHeader {
	if notice := e.largeEntry; notice != nil {
		return messageHeader{
			atGroup: e.group, atType: largeEntryType, atFrom: notice.from, atTo: notice.to,
			atIndex: notice.index, atGraceTicks: notice.graceTicks,
		}
	}
	h := messageHeader{
		atGroup: e.group, atType: uint64(e.GetType()), atFrom: e.GetFrom(), atTo: e.GetTo(), atTerm: e.GetTerm(),
		atLogTerm: e.GetLogTerm(), atIndex: e.GetIndex(), atCommit: e.GetCommit(), atHint: e.GetRejectHint(),
	}
	if e.GetType() == pb.MsgHeartbeat {
		h[atCommitted], h[atAcknowledged] = e.progress.committed, e.progress.acknowledged
	}
	if e.GetReject() {
		h[atFlags] |= flagReject
	}
	if string(e.GetContext()) == transferContext {
		h[atFlags] |= flagTransfer
	}
	return h
}

// envelope is the inverse of header. The message points into h.
func (h *messageHeader) envelope() envelope {
	e := envelope{group: h[atGroup]}
	if h[atType] == largeEntryType {
		e.largeEntry = &largeEntry{from: h[atFrom], to: h[atTo], index: h[atIndex], graceTicks: h[atGraceTicks]}
		return e
	}
	e.Message = &pb.Message{
		Type: new(pb.MessageType(h[atType])), From: &h[atFrom], To: &h[atTo], Term: &h[atTerm], LogTerm: &h[atLogTerm], Commit: &h[atCommit],
	}
	if e.GetType() == pb.MsgHeartbeat {
		e.progress = progress{committed: h[atCommitted], acknowledged: h[atAcknowledged]}
	} else {
		e.Index, e.RejectHint = &h[atIndex], &h[atHint]
	}
	if h[atFlags]&flagReject != 0 {
		e.Reject = new(true)
	}
	if h[atFlags]&flagTransfer != 0 {
		e.Context = []byte(transferContext)
	}
	return e
}

// frameWriter keeps its first error for Flush.
type frameWriter struct{ *bufio.Writer }

func newFrameWriter(to io.Writer, bufferBytes int) frameWriter {
	return frameWriter{bufio.NewWriterSize(to, bufferBytes)}
}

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
	w.begin(messageFrame, length)
	header := w.AvailableBuffer()
	for _, field := range m.header() {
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
	h := new(messageHeader)
	for i := range h {
		h[i] = little.Uint64(body[8*i:])
	}
	m := h.envelope()
	known := m.largeEntry != nil || slices.Contains(messageTypes, m.GetType())
	// A header that does not come back the same has bits that mean nothing.
	if !known || m.header() != *h {
		return envelope{}, errMalformed
	}
	for rest := body[messageHeaderBytes:]; len(rest) > 0; {
		if m.GetType() != pb.MsgApp || len(rest) < entryHeaderBytes || rest[12] > 1 || uint64(little.Uint32(rest[8:])) > uint64(len(rest)-entryHeaderBytes) {
			return envelope{}, errMalformed
		}
		end := entryHeaderBytes + int(little.Uint32(rest[8:]))
		id := journal.EntryID{Term: little.Uint64(rest), Index: m.GetIndex() + 1 + uint64(len(m.Entries))}
		m.Entries = append(m.Entries, newEntry(journal.Entry{EntryID: id, Data: rest[entryHeaderBytes:end:end], IsMembership: rest[12] == 1}))
		rest = rest[end:]
	}
	return m, nil
}
