package xmpp

import (
	"bytes"
	"errors"

	"github.com/godwit-mq/godwit/internal/xmltree"
)

// input is the connection as the XML reader wants it.
type input struct {
	link *link
	// rest has arrived, and has not been read.
	rest []byte
	// err is why no more will arrive.
	err error
}

// fill finishes the turn, and waits for more bytes.
func (in *input) fill() error {
	conn := in.link.conn
	in.rest = nil
	in.link.pace()
	if in.err = conn.Fill(0); in.err == nil {
		in.rest, _ = conn.Take(len(conn.Buffered()))
		in.err = conn.ReserveParsed(len(in.rest))
	}
	return in.err
}

func (in *input) skipSpace() { in.rest = bytes.TrimLeft(in.rest, " \t\r\n") }

// awaitTag passes over the spaces that keep a connection alive, so that they count towards no limit. It refuses anything
// but a tag at once: a client of another protocol, or one that tries TLS first, would wait for an answer.
func (in *input) awaitTag() error {
	in.link.conn.UnreserveParsed()
	for in.skipSpace(); len(in.rest) == 0; in.skipSpace() {
		in.link.conn.UnreserveParsed()
		if err := in.fill(); err != nil {
			return err
		}
	}
	if in.rest[0] != '<' {
		return refuse("not-well-formed", "the client does not speak XMPP: it sent something else where a tag must be")
	}
	return nil
}

// ReadByte implements io.ByteReader.
func (in *input) ReadByte() (byte, error) {
	for len(in.rest) == 0 {
		if err := in.fill(); err != nil {
			return 0, err
		}
	}
	b := in.rest[0]
	in.rest = in.rest[1:]
	return b, nil
}

// Buffered implements xmltree.Window.
func (in *input) Buffered() []byte { return in.rest }

// Skip implements xmltree.Window.
func (in *input) Skip(n int) { in.rest = in.rest[n:] }

// Read only makes it an io.Reader.
func (*input) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// blame tells whether the XML reader failed because of the socket, or because of what came through it.
func (in *input) blame(err error) error {
	switch {
	case err == nil, errors.Is(err, xmltree.ErrLimit), errors.Is(err, xmltree.ErrDoctype):
		return err
	case in.err != nil:
		return in.err
	}
	return refuse("not-well-formed", "%s", err)
}
