package kahadb

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"math"
	"os"
	"path/filepath"
	"unicode/utf16"
)

const (
	// logBytes is ActiveMQ's default size of a log. It reads a log of any size, whatever its own setting.
	logBytes   = 32 << 20
	batchBytes = 1 << 20
	// schedulerName is that of the one scheduler that a broker uses.
	schedulerName = "JMS"
	// placeholderID is that of a message that is never delivered.
	placeholderID = "ID:godwit-export:0:0:0"
)

// Writer makes the logs of a new folder, from which ActiveMQ builds the index at its first start. It keeps no file open,
// so there can be one for each of mKahaDB's folders. After an error it writes nothing more, so callers check once.
type Writer struct {
	folder string
	// log is the number of the one in use, and written what that has so far.
	log     int32
	written int
	// batch starts with room for its head, unless it is empty.
	batch []byte
	err   error

	scratch protobuf
}

// Message is what a Writer stores.
type Message struct {
	// ID is the producer's id and its sequence number. ActiveMQ drops a message if its destination has that ID already.
	ID    string
	Frame []byte
	// Priority counts only if Prioritized is set.
	Priority    uint8
	Prioritized bool
}

// NewWriter returns a writer that makes the folder if need be.
func NewWriter(folder string) *Writer {
	return &Writer{folder: folder, log: 1, err: os.MkdirAll(folder, 0o750)}
}

// Err returns the first error.
func (w *Writer) Err() error { return w.err }

// Queue makes a queue, even if it gets no message. No command does only that, but an acknowledgement does it on the side.
func (w *Writer) Queue(name string) { w.remove(nil, Destination{Name: name}, placeholderID, "", nil) }

// Add appends a message to a queue.
func (w *Writer) Add(to Destination, m Message) { w.add(nil, to, m) }

// PreparedSend adds a message that a branch has sent. Prepare has to follow.
func (w *Writer) PreparedSend(id XID, to Destination, m Message) { w.add(&id, to, m) }

// PreparedAck says that a branch has consumed a message, through the subscription with that key if it is a topic's.
// ack is the frame of a MessageAck. Prepare has to follow.
func (w *Writer) PreparedAck(id XID, from Destination, messageID, subscription string, ack []byte) {
	w.remove(&id, from, messageID, subscription, ack)
}

// Prepare follows the last of a branch's work in this folder.
func (w *Writer) Prepare(id XID) { w.command(typePrepare, w.scratch[:0].transaction(&id)) }

// Job adds a scheduled message. A folder has either those or the rest.
func (w *Writer) Job(frame []byte, job Job) {
	start, repeats := job.Due-job.Delay, min(max(job.Repeats, -1), math.MaxInt32)
	w.command(typeAddJob, w.scratch[:0].text(1, schedulerName).text(2, job.ID).number(3, start).text(4, job.Cron).
		number(5, job.Delay).number(6, job.Period).number(7, repeats).bytes(8, frame).number(9, job.Due))
}

func (w *Writer) add(in *XID, to Destination, m Message) {
	fields := w.scratch[:0].transaction(in).destination(2, to).text(3, m.ID).bytes(4, m.Frame).number(5, int64(m.Priority))
	if m.Prioritized {
		fields = fields.number(6, 1)
	}
	w.command(typeAdd, fields)
}

func (w *Writer) remove(in *XID, from Destination, messageID, subscription string, ack []byte) {
	fields := w.scratch[:0].transaction(in).destination(2, from).text(3, messageID)
	if ack != nil {
		fields = fields.bytes(4, ack)
	}
	if from.Topic {
		fields = fields.text(5, subscription)
	}
	w.command(typeRemove, fields)
}

func (w *Writer) command(typ byte, fields protobuf) {
	w.scratch = fields
	if len(w.batch) == 0 {
		w.batch = append(w.batch, make([]byte, batchHeadBytes)...)
	}
	start := len(w.batch)
	w.batch = append(w.batch, 0, 0, 0, 0, userRecord, typ)
	w.batch = append(binary.AppendUvarint(w.batch, uint64(len(fields))), fields...)
	binary.BigEndian.PutUint32(w.batch[start:], uint32(len(w.batch)-start))
	if len(w.batch) >= batchBytes {
		w.writeBatch()
	}
}

func (w *Writer) writeBatch() {
	if len(w.batch) == 0 {
		return
	}
	records := w.batch[batchHeadBytes:]
	head := binary.BigEndian.AppendUint32([]byte(batchMagic), uint32(len(records)))
	copy(w.batch, binary.BigEndian.AppendUint64(head, uint64(adler32.Checksum(records))))
	if w.written+len(w.batch)+len(endOfLog) > logBytes {
		w.endLog()
	}
	w.write(w.batch, false)
	w.batch = w.batch[:0]
}

func (w *Writer) endLog() {
	if w.written > 0 {
		w.write([]byte(endOfLog), true)
		w.log, w.written = w.log+1, 0
	}
}

func (w *Writer) write(data []byte, sync bool) {
	if w.err != nil {
		return
	}
	flags := os.O_WRONLY | os.O_APPEND
	if w.written == 0 {
		flags |= os.O_CREATE | os.O_EXCL
	}
	file, err := os.OpenFile(filepath.Join(w.folder, logName(w.log)), flags, 0o640)
	if err != nil {
		w.err = err
		return
	}
	_, err = file.Write(data)
	if err == nil && sync {
		err = file.Sync()
	}
	w.written += len(data)
	w.err = errors.Join(err, file.Close())
}

// Flush writes what is buffered, and frees the buffers.
func (w *Writer) Flush() {
	w.writeBatch()
	w.batch, w.scratch = nil, nil
}

// Close makes the contents of the logs durable. Syncing the folder is left to the caller.
func (w *Writer) Close() error {
	w.Flush()
	w.endLog()
	return w.err
}

// protobuf is a protocol buffer that is being written. command.go has the numbers of the fields.
type protobuf []byte

func (p protobuf) number(field byte, n int64) protobuf {
	return binary.AppendUvarint(append(p, field<<3), uint64(n))
}

func (p protobuf) delimit(field byte, length int) protobuf {
	return binary.AppendUvarint(append(p, field<<3|2), uint64(length))
}

func (p protobuf) bytes(field byte, b []byte) protobuf { return append(p.delimit(field, len(b)), b...) }
func (p protobuf) text(field byte, s string) protobuf  { return append(p.delimit(field, len(s)), s...) }

func (p protobuf) destination(field byte, d Destination) protobuf {
	kind := int64(kindQueue)
	if d.Topic {
		kind = kindTopic
	}
	const usualBytes = 128
	return p.bytes(field, make(protobuf, 0, usualBytes).number(1, kind).text(2, d.Name))
}

func (p protobuf) transaction(id *XID) protobuf {
	if id == nil {
		return p
	}
	xid := protobuf{}.number(1, int64(id.Format)).text(2, id.Branch).text(3, id.Global)
	return p.bytes(1, protobuf{}.bytes(2, xid))
}

// FilterFolder names the folder that mKahaDB gives to a filter, or with the zero pattern to that for all destinations.
func FilterFolder(pattern Destination) string {
	if pattern == (Destination{}) {
		return catchAllFolder
	}
	name := escape(pattern.String())
	return name[max(0, len(name)-maxFolderName):]
}

// DestinationFolder names the folder of a destination that has one to itself. mKahaDB finds those by their prefix and
// takes the destination from the contents, so a long name loses its end here, and not its front.
func DestinationFolder(d Destination) string {
	name := escape(d.String())
	if len(name) > maxFolderName {
		return fmt.Sprintf("%.47s-%.8x", name, sha256.Sum256([]byte(name)))
	}
	return name
}

func escape(name string) string {
	var escaped []byte
	for _, c := range utf16.Encode([]rune(name)) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_', c == '-', c == '.', c == '#':
			escaped = append(escaped, byte(c))
		case c <= math.MaxUint8:
			escaped = fmt.Appendf(escaped, "#%02x", c)
		default:
			escaped = fmt.Appendf(escaped, "#%04x", c)
		}
	}
	return string(escaped)
}
