package replicated

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

const (
	maxProposalsInFlight = 32
	// maxProposedBytes lets a follower apply all that was in flight in one step, which Raft limits to maxAppendBytes.
	maxProposedBytes = maxAppendBytes / 2
	// drainsPerSegment bounds how far a segment grows past its size: by an eighth.
	drainsPerSegment = 8
)

// pipeline is the entries that a leader has proposed and not yet applied, oldest first.
//
// A replica can seal a full segment only at a moment when all its entries are committed. A stream of overlapping entries
// has no such moment, so the pipeline drains now and then. Say that 7, 8 and 9 are in flight when a drain is due. Then 10
// waits until 9 is applied, and tells the followers that 9 is committed. Each can apply up to 9 and seal before it writes 10.
type pipeline struct {
	maxEntries int
	// drainPeriodBytes is how much may be proposed between two moments at which nothing is in flight.
	drainPeriodBytes int64

	inFlight        []proposed
	inFlightBytes   int64
	bytesSinceDrain int64
}

// proposed is a proposal without its Data, which Raft has.
type proposed struct {
	journal.Proposal
	id    journal.EntryID
	bytes int64
}

func newPipeline(maxEntries int, segmentBytes int64) pipeline {
	return pipeline{maxEntries: maxEntries, drainPeriodBytes: segmentBytes / drainsPerSegment}
}

func (p *pipeline) isEmpty() bool { return len(p.inFlight) == 0 }

// isFull reports whether the next entry has to wait, however small it is.
func (p *pipeline) isFull() bool {
	return len(p.inFlight) >= p.maxEntries || p.bytesSinceDrain >= p.drainPeriodBytes
}

// fits reports whether an entry of about so many bytes may join those in flight.
func (p *pipeline) fits(bytes int64) bool { return p.inFlightBytes+bytes <= maxProposedBytes }

func (p *pipeline) add(id journal.EntryID, proposal journal.Proposal) {
	bytes := entryBytes(proposal.Data)
	proposal.Data = nil
	p.inFlight = append(p.inFlight, proposed{proposal, id, bytes})
	p.inFlightBytes += bytes
	p.bytesSinceDrain += bytes
}

// remove takes out the oldest proposal, if it has that id.
func (p *pipeline) remove(id journal.EntryID) (_ journal.Proposal, found bool) {
	if p.isEmpty() || p.inFlight[0].id != id {
		return journal.Proposal{}, false
	}
	oldest := p.inFlight[0]
	p.inFlight = slices.Delete(p.inFlight, 0, 1)
	p.inFlightBytes -= oldest.bytes
	if p.isEmpty() {
		p.bytesSinceDrain = 0
	}
	return oldest.Proposal, true
}

func (p *pipeline) batches() (batches []*store.Batch) {
	for _, entry := range p.inFlight {
		batches = append(batches, entry.Batches...)
	}
	return batches
}
