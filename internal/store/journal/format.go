package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/fields"
)

// Every file but the lock and the reserve is a header followed by records. Integers are little-endian.
//
//	header  | "GODWIT" 6 | file kind 1 | version 1 | segment number 8 | salt 4 | CRC32C 4 |
//	record  | CRC32C 4 | body length 4 | kind 1 | flags 1 | check 2 | body |
//
// A record's CRC covers all that follows it and starts from the file's salt. Each segment draws a new salt, so neither
// the old records in a reused file nor a payload that imitates a record can pass. The check covers only length, kind
// and flags: it lets a search through damage reject a position without reading a body.
const (
	magic             = "GODWIT"
	formatVersion     = 1
	fileHeaderBytes   = 24
	recordHeaderBytes = 12
)

const (
	lockName        = "lock"
	reserveName     = "reserve"
	checkpointName  = "checkpoint"
	definitionsName = "definitions"
	identityName    = "replica"
	segmentSuffix   = ".log"
	indexSuffix     = ".index"
	spareSuffix     = ".spare"
	temporarySuffix = ".tmp"
)

func numberedName(number uint64, suffix string) string { return fmt.Sprintf("%012d%s", number, suffix) }
func segmentName(number uint64) string                 { return numberedName(number, segmentSuffix) }
func indexName(number uint64) string                   { return numberedName(number, indexSuffix) }

func numberOf(name, suffix string) (uint64, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 10, 64)
	return number, err == nil && name == numberedName(number, suffix)
}

type fileKind byte

const (
	segmentFile    fileKind = 'L'
	indexFile      fileKind = 'I'
	checkpointFile fileKind = 'C'
	identityFile   fileKind = 'R'
)

type recordKind byte

const (
	kindGroup recordKind = iota + 1
	kindSeal
	kindDefine
	kindMessage
	kindRemoves
	kindDrops
	kindPosition
	kindKeys
	kindSegments
	kindDuplicates
	kindFences
	kindPage
	kindMembership
	kindApplied
	kindIdentity
)

// Flags mark the ends of a batch, so that Repair can tell a whole one inside a damaged group.
const (
	flagFirst = 1 << iota
	flagLast
)

var (
	little     = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errBadHeader = errors.New("the file's header is damaged")
	errMalformed = fields.ErrMalformed
)

type fileHeader struct {
	kind   fileKind
	number uint64
	salt   uint32
}

func newSegmentHeader(number uint64) fileHeader {
	return fileHeader{segmentFile, number, rand.Uint32()}
}

func (h fileHeader) encode() []byte {
	data := append([]byte(magic), byte(h.kind), formatVersion)
	data = little.AppendUint32(little.AppendUint64(data, h.number), h.salt)
	return little.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func decodeFileHeader(data []byte, kind fileKind) (fileHeader, error) {
	if len(data) < fileHeaderBytes || string(data[:6]) != magic || fileKind(data[6]) != kind ||
		little.Uint32(data[20:]) != crc32.Checksum(data[:20], castagnoli) {
		return fileHeader{}, errBadHeader
	}
	if data[7] != formatVersion {
		return fileHeader{}, fmt.Errorf("%w: it has version %d, and this Godwit reads version %d", ErrVersion, data[7], formatVersion)
	}
	return fileHeader{kind, little.Uint64(data[8:]), little.Uint32(data[16:])}, nil
}

// record points into the bytes that it was decoded from.
type record struct {
	kind  recordKind
	flags byte
	body  []byte
}

func (r record) size() int64 { return recordHeaderBytes + int64(len(r.body)) }

// describe packs the eight bytes that follow a record's CRC.
func describe(length uint32, kind recordKind, flags byte, salt uint32) uint64 {
	const mixer = 0x9e3779b97f4a7c15
	fields := uint64(length) | uint64(kind)<<32 | uint64(flags)<<40
	return fields | (fields^bits.RotateLeft64(uint64(salt), 24))*mixer>>48<<48
}

// recordSize returns the size of the record whose header starts data, or zero if none does.
func recordSize(data []byte, salt uint32) int64 {
	if len(data) < recordHeaderBytes || data[8] == 0 {
		return 0
	}
	length := little.Uint32(data[4:])
	if little.Uint64(data[4:]) != describe(length, recordKind(data[8]), data[9], salt) {
		return 0
	}
	return recordHeaderBytes + int64(length)
}

// decodeRecord returns the record that starts data, if it is whole and intact.
func decodeRecord(data []byte, salt uint32) (record, bool) {
	size := recordSize(data, salt)
	if size == 0 || size > int64(len(data)) || little.Uint32(data) != crc32.Update(salt, castagnoli, data[4:size]) {
		return record{}, false
	}
	return record{recordKind(data[8]), data[9], data[recordHeaderBytes:size]}, true
}

// nextRecord returns the first intact record at or after offset, and where it is. With none, that is the end of data.
func nextRecord(data []byte, offset int64, salt uint32) (found record, at int64, ok bool) {
	for ; offset < int64(len(data)); offset++ {
		found, ok = decodeRecord(data[offset:], salt)
		if ok {
			return found, offset, true
		}
	}
	return record{}, int64(len(data)), false
}

// encoder appends records to a buffer: begin, the body, and then end or finish.
type encoder struct {
	data []byte
	salt uint32

	// mayBorrow leaves large payloads out of data, to be written from where they are. borrowed lists those.
	mayBorrow     bool
	borrowed      []borrowedPayload
	borrowedBytes int64
	// outline, unless it is nil, gets the records of batches too, without payloads or checksums.
	outline *[]byte
}

// borrowedPayload belongs just before a position in an encoder's data.
type borrowedPayload struct {
	position int
	data     []byte
}

// size includes the borrowed payloads.
func (e *encoder) size() int64 { return int64(len(e.data)) + e.borrowedBytes }

// pieces yields all that is encoded, in order.
func (e *encoder) pieces(yield func([]byte) bool) {
	from := 0
	for _, payload := range e.borrowed {
		if !yield(e.data[from:payload.position]) || !yield(payload.data) {
			return
		}
		from = payload.position
	}
	if from < len(e.data) {
		yield(e.data[from:])
	}
}

// savepoint is how much an encoder held at one moment.
type savepoint struct {
	data, borrowed, outline int
	borrowedBytes           int64
}

func (e *encoder) savepoint() savepoint {
	saved := savepoint{data: len(e.data), borrowed: len(e.borrowed), borrowedBytes: e.borrowedBytes}
	if e.outline != nil {
		saved.outline = len(*e.outline)
	}
	return saved
}

func (e *encoder) rollBack(to savepoint) {
	clear(e.borrowed[to.borrowed:])
	e.data, e.borrowed, e.borrowedBytes = e.data[:to.data], e.borrowed[:to.borrowed], to.borrowedBytes
	if e.outline != nil {
		*e.outline = (*e.outline)[:to.outline]
	}
}

func (e *encoder) begin(kind recordKind) (start int) {
	start = len(e.data)
	e.data = append(e.data, 0, 0, 0, 0, 0, 0, 0, 0, byte(kind), 0, 0, 0)
	return start
}

// writeHeader fills in all but the CRC of the last record, whose body lacks so many bytes.
func (e *encoder) writeHeader(start int, flags byte, missingBytes int) {
	length := len(e.data) - start - recordHeaderBytes + missingBytes
	little.PutUint64(e.data[start+4:], describe(uint32(length), recordKind(e.data[start+8]), flags, e.salt))
}

// checksumFrom returns the CRC of the last record, as far as the buffer has it.
func (e *encoder) checksumFrom(start int) uint32 {
	return crc32.Update(e.salt, castagnoli, e.data[start+4:])
}

func (e *encoder) end(start int, flags byte) {
	e.writeHeader(start, flags, 0)
	little.PutUint32(e.data[start:], e.checksumFrom(start))
}

// finish ends a record that stands alone.
func (e *encoder) finish(start int) { e.end(start, flagFirst|flagLast) }

func (e *encoder) record(kind recordKind, body []byte) {
	start := e.begin(kind)
	e.raw(body)
	e.finish(start)
}

func (e *encoder) octet(value byte)      { e.data = append(e.data, value) }
func (e *encoder) raw(value []byte)      { e.data = append(e.data, value...) }
func (e *encoder) unsigned(value uint64) { e.data = binary.AppendUvarint(e.data, value) }
func (e *encoder) signed(value int64)    { e.data = binary.AppendVarint(e.data, value) }
