package soak

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/store"
)

// ballast is the queue that a flood fills the disk with. The ledger knows nothing of it.
var ballast = destination.Parse("ballast", destination.Queue)

// refusal returns why the broker has refused a send, if it had the right to. The stream is the message's.
func (s *soak) refusal(to *stream, err error) (reason string) {
	switch {
	case err == nil:
	case to.capped && strings.Contains(err.Error(), "storeQuota"):
		return "over quota"
	case s.isShortOfDisk.Load() && strings.Contains(err.Error(), store.ErrFull.Error()):
		return "over disk"
	}
	return ""
}

// flood sends until the disk is full, and leaves it so for the rest of the round.
func (s *soak) flood() {
	s.isShortOfDisk.Store(true)
	s.visitByOpenWire(func(l *openWireLink) error {
		for size := 1 << 20; size >= 16<<10; {
			body := s.ledger.text[len(s.ballast)%largestBody:][:size]
			err := l.send([]parcel{{to: ballast, body: body, persistent: true}})
			switch {
			case err == nil:
				s.ballast = append(s.ballast, body)
			case s.refusal(new(stream), err) != "":
				size /= 4
			default:
				return err
			}
		}
		return nil
	})
}

// squeeze takes all free space for the rest of the round, as another program might.
func (s *soak) squeeze() {
	s.isShortOfDisk.Store(true)
	s.disk.Fill()
}

// dropBallast consumes what a flood has sent, while the disk is still full.
func (s *soak) dropBallast() {
	if len(s.ballast) == 0 {
		return
	}
	s.visitByOpenWire(func(l *openWireLink) (err error) {
		if l.consumer, err = l.conn.Subscribe(info.Consumer{Destination: ballast, Prefetch: 4}); err != nil {
			return err
		}
		for i, sent := range s.ballast {
			ctx, cancel := context.WithTimeout(l.ctx, patience)
			d, err := l.receive(ctx)
			cancel()
			if err != nil {
				return fmt.Errorf("%w: message %d of the ballast: %w", errLost, i, err)
			}
			if !bytes.Equal(d.body, sent) {
				return fmt.Errorf("%w: message %d of the ballast", errCorrupt, i)
			}
			if err := d.settle(false); err != nil {
				return err
			}
		}
		return nil
	})
	s.ballast = nil
}

// awaitRoom is for after a drain. From then on the broker has no right to call the disk full.
func (s *soak) awaitRoom() {
	if !s.isShortOfDisk.Load() {
		return
	}
	s.disk.MakeRoom()
	s.await(func() error {
		if used := s.disk.UsedBytes(); used > s.diskBytes/3 {
			return fmt.Errorf("all is drained, but %d of the disk's %d bytes are in use", used, s.diskBytes)
		}
		return nil
	})
	s.isShortOfDisk.Store(false)
}

// checkQuotas compares what each quota counts with what its queue holds.
func (s *soak) checkQuotas() error {
	held := map[string]int64{}
	for _, h := range query[admin.Disk](s.broker, "/disk").Holders {
		held[h.Destination] += h.Bytes
	}
	quotas := query[admin.Shares](s.broker, "/shares").Items
	if len(quotas) != 2 {
		return fmt.Errorf("the quotas are %+v", quotas)
	}
	for _, quota := range quotas {
		if quota.Used != held[quota.Owner] {
			return fmt.Errorf("%s holds %d bytes, but its quota is %+v", quota.Owner, held[quota.Owner], quota)
		}
	}
	return nil
}

// checkHistory is for after a drain. History has each message that the round has stored, unless it has had to give way.
func (s *soak) checkHistory(since time.Time, isWhole bool) error {
	request := fmt.Sprintf(`{"destination": %q, "since": %q}`, s.traced.to, since.Format(time.RFC3339Nano))
	kept := post[admin.ReplayCount](s.broker, "/replay/count", request)
	least, most := s.ledger.arrivals(s.traced)
	if !isWhole {
		least = 0
	}
	if kept.Messages < least || kept.Messages > most || kept.Waiting != 0 {
		return fmt.Errorf("from %d to %d messages should be in the history of %s, but it has %+v", least, most, s.traced.to, kept)
	}
	return nil
}
