package journal

import (
	"cmp"
	"errors"
	"slices"
)

// An index locates the messages of a sealed segment, whose number and salt it shares. It is never synced, because it
// can be rebuilt. All pages but the last are full, so a page's offset follows from its number.
//
//	fences  | for each page, its first sequence 8 |
//	page    | up to pageEntries × (sequence 8, offset 4, size 4) |
const (
	pageEntries = 256
	entryBytes  = 16
	pageBytes   = recordHeaderBytes + pageEntries*entryBytes
)

var errBadIndex = errors.New("the index is damaged or out of date")

// entry locates a message record in its segment.
type entry struct {
	sequence     uint64
	offset, size uint32
}

func findEntry(entries []entry, sequence uint64) (entry, bool) {
	at, found := slices.BinarySearchFunc(entries, sequence, func(e entry, sequence uint64) int {
		return cmp.Compare(e.sequence, sequence)
	})
	if !found {
		return entry{}, false
	}
	return entries[at], true
}

func encodeIndex(segment fileHeader, entries []entry) []byte {
	e := encoder{data: fileHeader{indexFile, segment.number, segment.salt}.encode(), salt: segment.salt}
	e.data = slices.Grow(e.data, len(entries)*(entryBytes+1))
	start := e.begin(kindFences)
	for page := range slices.Chunk(entries, pageEntries) {
		e.data = little.AppendUint64(e.data, page[0].sequence)
	}
	e.finish(start)
	for page := range slices.Chunk(entries, pageEntries) {
		start := e.begin(kindPage)
		for _, located := range page {
			e.data = little.AppendUint64(e.data, located.sequence)
			e.data = little.AppendUint32(little.AppendUint32(e.data, located.offset), located.size)
		}
		e.finish(start)
	}
	return e.data
}

func (d *disk) writeIndex(segment fileHeader, entries []entry) error {
	data := encodeIndex(segment, entries)
	room, err := d.roomForMaintenance()
	if err != nil {
		return err
	}
	// An index can wait. It must not take the space of the checkpoint, without which nothing is freed.
	if room < int64(len(data)) {
		return errNoSpace
	}
	return d.writeFile(indexName(segment.number), func(target file) error { return d.write(target, data, 0) })
}

// index is an open index file, with its fences and the page that was read last.
type index struct {
	file        file
	size        int64
	salt        uint32
	fences      []uint64
	pagesOffset int64

	buffer []byte
	page   []entry
}

// readIndex checks that opened is the index of segment.
func readIndex(opened file, segment fileHeader) (*index, error) {
	header, err := readFileHeader(opened, indexFile, segment.number)
	if err != nil || header.salt != segment.salt {
		return nil, errors.Join(errBadIndex, err)
	}
	x := &index{file: opened, salt: segment.salt}
	x.size, err = opened.Size()
	if err != nil {
		return nil, err
	}
	if err := x.read(fileHeaderBytes, recordHeaderBytes); err != nil {
		return nil, err
	}
	body, err := x.record(fileHeaderBytes, recordSize(x.buffer, x.salt), kindFences)
	if err != nil {
		return nil, err
	}
	x.pagesOffset = fileHeaderBytes + recordHeaderBytes + int64(len(body))
	for ; len(body) >= 8; body = body[8:] {
		x.fences = append(x.fences, little.Uint64(body))
	}
	return x, nil
}

// read fills the buffer with up to length bytes.
func (x *index) read(offset, length int64) error {
	size := int(max(0, min(length, x.size-offset)))
	x.buffer = slices.Grow(x.buffer[:0], size)[:size]
	_, err := x.file.ReadAt(x.buffer, offset)
	return err
}

func (x *index) record(offset, length int64, kind recordKind) ([]byte, error) {
	if err := x.read(offset, length); err != nil {
		return nil, err
	}
	found, ok := decodeRecord(x.buffer, x.salt)
	if !ok || found.kind != kind {
		return nil, errBadIndex
	}
	return found.body, nil
}

// appendPage appends the entries of a page.
func (x *index) appendPage(entries []entry, number int) ([]entry, error) {
	body, err := x.record(x.pagesOffset+int64(number)*pageBytes, pageBytes, kindPage)
	if err != nil || len(body) < entryBytes || little.Uint64(body) != x.fences[number] {
		return entries, errors.Join(errBadIndex, err)
	}
	for ; len(body) >= entryBytes; body = body[entryBytes:] {
		entries = append(entries, entry{little.Uint64(body), little.Uint32(body[8:]), little.Uint32(body[12:])})
	}
	return entries, nil
}

// pageFor returns the entries among which sequence is, if the segment has it.
func (x *index) pageFor(sequence uint64) ([]entry, error) {
	number, exact := slices.BinarySearch(x.fences, sequence)
	if !exact {
		number--
	}
	if number < 0 {
		return nil, nil
	}
	var err error
	if len(x.page) == 0 || x.page[0].sequence != x.fences[number] {
		x.page, err = x.appendPage(x.page[:0], number)
	}
	return x.page, err
}

func (x *index) all() (entries []entry, err error) {
	entries = make([]entry, 0, x.size/entryBytes)
	for number := 0; number < len(x.fences) && err == nil; number++ {
		entries, err = x.appendPage(entries, number)
	}
	return entries, err
}
