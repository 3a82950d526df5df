package client

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/transport"
)

// Reply is the broker's answer to a command, which may still be on its way.
type Reply struct {
	conn   *Conn
	answer chan error
}

// Wait returns nil if the broker has carried out the command. It is called at most once.
func (r Reply) Wait() error {
	select {
	case err := <-r.answer:
		return err
	case <-r.conn.ended:
	}
	if len(r.answer) > 0 {
		return <-r.answer
	}
	return r.conn.err
}

// Request sends a command, and waits for the broker's answer.
func (c *Conn) Request(command wire.Command) error { return c.start(c.encoding(command)).Wait() }

// Post sends a command that wants no answer. If the broker refuses it, the connection ends with that error.
func (c *Conn) Post(command wire.Command) error { return c.emit(c.encoding(command), wire.Base{}) }

// encode appends the frame of a command that begins with head. The writing lock is held.
type encode func(data []byte, head wire.Base) ([]byte, error)

func (c *Conn) encoding(command wire.Command) encode {
	return func(data []byte, head wire.Base) ([]byte, error) {
		*command.Head() = head
		return c.encoder.Append(data, command, c.version)
	}
}

func (c *Conn) start(command encode) Reply {
	reply := Reply{c, make(chan error, 1)}
	c.mu.Lock()
	c.lastCommand++
	head := wire.Base{CommandID: c.lastCommand, ResponseRequired: true}
	c.replies[head.CommandID] = reply.answer
	c.mu.Unlock()
	if err := c.emit(command, head); err != nil {
		c.answer(head.CommandID, err)
	}
	return reply
}

func (c *Conn) answer(command int32, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answer := c.replies[command]; answer != nil {
		answer <- err
		delete(c.replies, command)
	}
}

func (c *Conn) emit(command encode, head wire.Base) (err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.frame, err = command(c.frame[:0], head); err != nil {
		return err
	}
	// ActiveMQ would close the connection without saying why.
	if _, err := wire.FrameBytes(c.frame, c.frameLimit); err != nil {
		return err
	}
	return c.write(c.frame)
}

func (c *Conn) write(frame []byte) error {
	if _, err := c.socket.Write(frame); err == nil {
		return nil
	}
	// The broker may have said why it hung up, so the reader gets a moment to find out.
	defer time.AfterFunc(time.Second, func() { c.input.Close(io.EOF) }).Stop()
	<-c.ended
	return c.err
}

// read handles frames until the connection ends, and returns why it did.
func (c *Conn) read() error {
	var decoder wire.Decoder
	for {
		size, err := wire.FrameBytes(c.input.Buffered(), maxFrameBytes)
		switch {
		case err != nil:
			err = fmt.Errorf("the port does not speak OpenWire: %w", err)
		case size > len(c.input.Buffered()):
			err = c.input.Fill(size)
		default:
			frame, owned := c.input.Take(size)
			var command wire.Command
			if command, err = decoder.Decode(frame[wire.PrefixBytes:], owned, c.version, 0); err == nil {
				err = c.handle(command)
			}
		}
		switch {
		case err == nil:
		case errors.Is(err, transport.ErrSilent):
			return errors.New("the broker was silent for too long")
		case transport.HungUp(err):
			return fmt.Errorf("the connection to the broker has ended: %w", err)
		default:
			return err
		}
	}
}

func (c *Conn) handle(command wire.Command) error {
	switch command := command.(type) {
	case *wire.WireFormatInfo:
		return c.negotiate(command)
	case *wire.Response:
		c.answer(command.Correlation, nil)
	case *wire.IntegerResponse:
		c.answer(command.Correlation, nil)
	case *wire.DataArrayResponse:
		c.answer(command.Correlation, nil)
	case *wire.ExceptionResponse:
		c.answer(command.Correlation, command.Exception)
	case *wire.MessageDispatch:
		if consumer := c.consumer(command.Consumer); consumer != nil {
			consumer.deliver(command)
		}
	case *wire.ConsumerControl:
		if consumer := c.consumer(command.Consumer); consumer != nil && command.Close {
			consumer.end(errors.New("the broker has closed the consumer"))
		}
	case *wire.ConnectionError:
		return command.Exception
	case *wire.ShutdownInfo:
		return io.EOF
	}
	return nil
}

func (c *Conn) negotiate(greeting *wire.WireFormatInfo) error {
	if c.version != 0 {
		return fmt.Errorf("%w: the broker greeted twice", wire.ErrMalformed)
	}
	if greeting.Version < wire.OldestVersion {
		return fmt.Errorf("the broker speaks OpenWire version %d, and %d is the oldest supported", greeting.Version, wire.OldestVersion)
	}
	offer := greeting.Offer()
	c.version, c.frameLimit = min(greeting.Version, wire.NewestVersion), maxFrameBytes
	if offer.MaxFrameBytes > 0 {
		c.frameLimit = min(offer.MaxFrameBytes, maxFrameBytes)
	}
	keepAlive, err := new(wire.Encoder).Append(nil, new(wire.KeepAliveInfo), c.version)
	silence := min(offer.MaxInactivity, patience)
	// A broker writes when it has been quiet for a third of the period, but looks only that often, so it gets two.
	c.input.Watch(transport.Heartbeat{Interval: silence / 3, MaxSilence: 2 * silence, Grace: offer.InitialDelay, Beat: func() {
		// A write that blocks must not hold up the watch for silence, and one that is under way is sign of life enough.
		if c.writing.TryLock() {
			go func() {
				defer c.writing.Unlock()
				_ = c.write(keepAlive) // Its failure has ended the connection.
			}()
		}
	}})
	close(c.greeted)
	return err
}
