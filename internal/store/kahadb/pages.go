package kahadb

import (
	"errors"
	"hash/adler32"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// An index is a file of pages, after a header that has Java properties twice. A value takes a chain of pages.
//
//	page: pagePart or pageEnd (1) | transaction (8) | the next page, or the bytes in use in the last (8) | unused (4) | data
//
// Each write of pages goes to NAME.redo first, which counts if the index was not closed and the checksum is right:
//
//	transaction (8) | Adler-32 of the pages (8) | their count (4) | padding to 4096 | each: its number (8), the page
const (
	pageFileHeaderBytes = 4096
	pageHeadBytes       = 21
	pagePart, pageEnd   = 1, 2
	usualPageBytes      = 4096
	maxPageBytes        = 1 << 20
	// maxTreeDepth is beyond that of any real tree.
	maxTreeDepth = 64
)

// pageFile reads an index.
type pageFile struct {
	data, redo file
	pageBytes  int64
	clean      bool
	// redone has the offsets of the pages in redo.
	redone map[int64]int64
	// visited has the pages that have been read. None is needed twice, so no damage can make the reading endless.
	visited roaring64.Bitmap
}

// openPages returns nil if the folder has no index, or one without pages.
func openPages(folder Folder) (_ *pageFile, err error) {
	if folder.index == "" {
		return nil, nil
	}
	p, path := new(pageFile), filepath.Join(folder.Path, folder.index)
	if err = p.data.open(path); err != nil || p.data.size == 0 {
		return nil, errors.Join(err, p.close())
	}
	header, err := p.data.read(0, pageFileHeaderBytes, 0)
	for line := range strings.Lines(string(header)) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), "="); name {
		case "pageSize":
			p.pageBytes, _ = strconv.ParseInt(value, 10, 32) // What is no number is out of range.
		case "cleanShutdown":
			p.clean = value == "true"
		}
	}
	switch {
	case err != nil:
	case p.pageBytes <= pageHeadBytes || p.pageBytes > maxPageBytes:
		err = damaged("its header gives no size of a page")
	case !p.clean:
		err = p.openRedo(strings.TrimSuffix(path, ".data") + ".redo")
	}
	if err != nil || p.data.size <= pageFileHeaderBytes && p.redone == nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func (p *pageFile) openRedo(path string) error {
	if err := p.redo.open(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	header, err := p.redo.read(8, 12, 0)
	in, sum, offsets := newInput(header), adler32.New(), map[int64]int64{}
	checksum, count := in.number(8), in.int32()
	for at := int64(pageFileHeaderBytes); count > 0 && err == nil && !in.Failed(); at, count = at+8+p.pageBytes, count-1 {
		var page []byte
		page, err = p.redo.read(at, 8+p.pageBytes, scanBytes)
		in = newInput(page)
		offsets[in.int64()] = at + 8
		_, _ = sum.Write(in.Take(int(p.pageBytes))) // A hash never fails.
	}
	if !in.Failed() && checksum == uint64(sum.Sum32()) {
		p.redone = offsets
	}
	return err
}

func (p *pageFile) close() error {
	if p == nil {
		return nil
	}
	return errors.Join(p.data.close(), p.redo.close())
}

// value returns a copy of the value that starts in a page.
func (p *pageFile) value(number int64) (*input, error) {
	var value []byte
	for {
		from, at := &p.data, pageFileHeaderBytes+number*p.pageBytes
		if offset, redone := p.redone[number]; redone {
			from, at = &p.redo, offset
		}
		page, err := from.read(at, p.pageBytes, 0)
		if err != nil {
			return nil, err
		}
		in := newInput(page)
		typ, _, next, _ := in.number(1), in.int64(), in.int64(), in.int32()
		switch whole := number == int64(int32(number)) && number >= 0 && int64(len(page)) == p.pageBytes && p.visited.CheckedAdd(uint64(number)); {
		case whole && typ == pagePart:
			value, number = append(value, in.Rest()...), next
		case whole && typ == pageEnd && next >= pageHeadBytes && next <= p.pageBytes:
			return newInput(append(value, page[pageHeadBytes:next]...)), nil
		default:
			return nil, damaged("page %d is missing, free or used twice", number)
		}
	}
}

// walk visits the entries of a B-tree in order. key reads a key, and visit the value that goes with one.
//
//	node: count (2) | keys | 1 (1) | count+1 pages (8 each)
//	leaf: count (2) | keys | 0 (1) | values | the next leaf (8)
func walk[K any](p *pageFile, root int64, key func(*input) K, visit func(K, *input) error) error {
	var descend func(number int64, depth int) error
	descend = func(number int64, depth int) error {
		in, err := p.value(number)
		if err != nil {
			return err
		}
		keys := make([]K, min(in.count(), len(in.Rest())))
		for i := range keys {
			keys[i] = key(in)
		}
		if in.bool() {
			in.Require(depth != maxTreeDepth)
			for i := 0; i <= len(keys) && err == nil && !in.Failed(); i++ {
				err = descend(in.int64(), depth+1)
			}
		} else {
			for i := 0; i < len(keys) && err == nil && !in.Failed(); i++ {
				err = visit(keys[i], in)
			}
			in.int64()
		}
		return checkUsedUp(in, number, err)
	}
	return descend(root, 0)
}

// walkList visits the entries of a list whose keys are strings.
//
//	node: the next node, or -1 (8) | count (2) | each: key, value
func walkList(p *pageFile, head int64, visit func(key string, in *input)) error {
	for number := head; number != -1; {
		in, err := p.value(number)
		if err != nil {
			return err
		}
		next := in.int64()
		for count := in.count(); count > 0 && !in.Failed(); count-- {
			visit(string(in.text()), in)
		}
		if err := checkUsedUp(in, number, nil); err != nil {
			return err
		}
		number = next
	}
	return nil
}

// checkUsedUp stands in for the checksum that pages lack.
func checkUsedUp(in *input, page int64, err error) error {
	if err == nil && (in.Failed() || in.More()) {
		return damaged("page %d does not hold what it should", page)
	}
	return err
}
