package replicated

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// These bound the delay after a transfer that has failed.
const minSnapshotRetryDelay, maxSnapshotRetryDelay = 500 * time.Millisecond, 10 * time.Second

// A snapshot has a connection of its own, so that heartbeats need not wait for it. The two sides send in turn:
//
//	leader    Raft's MsgSnap
//	follower  the sequence number above which it needs the stored messages
//	leader    the encoded snapshot, a data frame for each of those messages, and a none frame
//	follower  a none frame, when it has installed them

// offerSnapshot sends the applied state in the background, in place of Raft's snapshot, and tells Raft how that went.
func (c *core) offerSnapshot(m *pb.Message) {
	to, during := m.GetTo(), c.leading
	l := c.network.linkTo(to)
	if l == nil || during == nil {
		c.raft.ReportSnapshot(to, raft.SnapshotFailure)
		return
	}
	offer, snapshot := envelope{Message: m, group: c.membership.Group}, c.log.RaftSnapshot()
	c.network.goroutines.Go(func() {
		outcome, began := raft.SnapshotFinish, time.Now()
		if err := c.network.sendSnapshot(during.ctx, l.address, offer, snapshot); err != nil && during.ctx.Err() == nil {
			outcome = raft.SnapshotFailure
			delay := minSnapshotRetryDelay
			if state := l.state.Load(); state.err == nil && state.peer.Stalled {
				// That replica logs the reason itself. Its disk may stay full for long, so the tries are spaced out: each one
				// reads this node's disk.
				delay = min(max(delay, 2*time.Since(began)), maxSnapshotRetryDelay)
			} else {
				c.logger.Warn("a replica could not be sent a copy", "address", l.address, "error", err)
			}
			pause(during.ctx, delay)
		}
		c.do(func(c *core) {
			if c.leading == during {
				c.raft.ReportSnapshot(to, outcome)
			}
		})
	})
}

func (n *network) sendSnapshot(ctx context.Context, address string, offer envelope, snapshot *journal.RaftSnapshot) error {
	c, err := n.call(ctx, address, forSnapshot)
	if err != nil {
		return err
	}
	defer c.close()
	// The link notices sooner than the transfer would that the follower is out of reach.
	watching, stop := context.WithCancel(ctx)
	defer stop()
	n.goroutines.Go(func() {
		c.keepWhile(watching, func() bool { return n.linkTo(offer.GetTo()) != nil })
	})
	if err := cmp.Or(c.out.message(offer), c.flush()); err != nil {
		return err
	}
	after, err := readNumber(c.in)
	if err != nil {
		return err
	}
	encoded, err := snapshot.Encode()
	if err = cmp.Or(err, c.out.frame(dataFrame, encoded)); err != nil {
		return err
	}
	for keys := range snapshot.Messages(after) {
		var sendErr error
		err := n.read(ctx, keys, func(_ store.Key, record []byte, _ *store.Add) bool {
			sendErr = c.out.frame(dataFrame, record)
			return sendErr == nil
		}, func(damage error) error {
			n.logger.Error("a copy goes without a message that no replica has intact", "address", address, "error", damage)
			return nil
		})
		if err = cmp.Or(err, sendErr); err != nil {
			return err
		}
	}
	if err := cmp.Or(c.out.frame(noneFrame, nil), c.flush()); err != nil {
		return err
	}
	_, err = expectFrame(c.in, noneFrame, 0)
	return err
}

func (n *network) receiveSnapshot(c *channel) error {
	body, err := expectFrame(c.in, messageFrame, messageHeaderBytes)
	if err != nil {
		return err
	}
	offer, err := decodeMessage(body)
	if err != nil || offer.GetType() != pb.MsgSnap {
		return errMalformed
	}
	var incoming *journal.IncomingSnapshot
	var stalled bool
	n.do(func(core *core) {
		// If an earlier transfer is still under way, it may have hung. It is ended, so that the next try gets through.
		if core.accepts(offer) {
			incoming = core.log.ExpectSnapshot()
			if incoming == nil {
				core.stopReceiving()
			} else {
				core.stopReceiving = c.close
				stalled = core.stall != nil
				if core.isNeeded(1) {
					incoming.Purpose = store.Accepted
				}
			}
		}
	})
	if incoming == nil {
		return errors.New("the replica is not ready for a copy")
	}
	defer n.do(func(core *core) { core.fail(core.log.AbandonSnapshot(incoming)) })
	if !stalled {
		n.logger.Info("this replica is behind, and takes a copy from the leader", "leader", c.peer.Address)
	}
	offer.Snapshot, err = stageSnapshot(c, incoming)
	if errors.Is(err, store.ErrFull) {
		n.do(func(core *core) { core.stallFor(incoming.Bytes) })
		return err
	}
	if err != nil {
		n.logger.Warn("the copy from the leader has failed", "error", err)
		return err
	}
	n.do(func(core *core) {
		core.receive(offer)
		core.advance()
	})
	return cmp.Or(c.out.frame(noneFrame, nil), c.flush())
}

func stageSnapshot(c *channel, incoming *journal.IncomingSnapshot) (*pb.Snapshot, error) {
	if err := cmp.Or(c.out.number(incoming.After), c.flush()); err != nil {
		return nil, err
	}
	snapshot, err := expectFrame(c.in, dataFrame, maxFrameBytes)
	if err != nil {
		return nil, err
	}
	applied, encoded, err := incoming.Receive(snapshot, func() ([]byte, error) { return readData(c.in) })
	if err != nil {
		return nil, err
	}
	members, err := decodeMembership(encoded)
	return snapshotOf(applied, members), err
}

// serveFetches answers each key that a member sends with that message's record, or with none if it is not intact here.
func (n *network) serveFetches(c *channel) error {
	for {
		key, err := readNumber(c.in)
		if err != nil {
			return err
		}
		kind, record := noneFrame, []byte(nil)
		if self := n.self.Load(); self.Directory == joined && self.Group == c.peer.Group {
			err = n.log.Read([]store.Key{key}, func(_ store.Key, found []byte, _ *store.Add) bool {
				kind, record = dataFrame, append(record, found...)
				return true
			})
		}
		if err != nil && !errors.Is(err, store.ErrDamaged) {
			return err
		}
		if err := cmp.Or(c.out.frame(kind, record), c.flush()); err != nil {
			return err
		}
	}
}

// fetcher asks the other members for messages, over channels that it keeps until it is closed.
type fetcher struct {
	*network
	channels map[string]*channel
}

func (f *fetcher) close() {
	for _, c := range f.channels {
		c.close()
	}
}

// fetch returns nil and no error only if every member says that it lacks the message.
func (f *fetcher) fetch(ctx context.Context, key store.Key) (_ []byte, _ *store.Add, problem error) {
	for _, m := range f.membership.Load().Members {
		if m.Address == f.options.Address {
			continue
		}
		record, err := f.ask(ctx, m.Address, key)
		if errors.Is(err, io.EOF) {
			continue
		}
		if err != nil {
			problem = err
			continue
		}
		message, err := journal.DecodeMessage(record)
		if err == nil && message.Sequence == store.SequenceOf(key) {
			return record, message, nil
		}
		problem = errMalformed
	}
	return nil, nil, problem
}

// ask returns io.EOF if the node lacks the message.
func (f *fetcher) ask(ctx context.Context, address string, key store.Key) ([]byte, error) {
	_, err := f.peerInfoAt(address)
	if err == nil && f.channels[address] == nil {
		var c *channel
		if c, err = f.call(ctx, address, forFetching); err == nil {
			f.channels[address] = c
		}
	}
	c := f.channels[address]
	if err == nil {
		err = cmp.Or(c.out.number(key), c.flush())
	}
	if err != nil {
		return nil, cutShort(err)
	}
	return readData(c.in)
}
