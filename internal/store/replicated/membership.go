package replicated

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// membership is a group's members. A change of members is an entry with the whole new membership, in which at most one voter
// comes or goes.
type membership struct {
	// Group is chosen at random when the group is bootstrapped.
	Group   uint64   `json:"group"`
	Members []member `json:"members"`
	// Format is the newest that the group may store (format.go).
	Format int `json:"format,omitempty"`
}

type member struct {
	ID      uint64 `json:"id"`
	Address string `json:"address"`
	Voter   bool   `json:"voter"`
}

// change wraps the membership in Raft's ConfChange, whose Context is for the application's data. Raft only takes note
// that the entry changes the members. applyMembership tells it how.
func (ms membership) change() *pb.ConfChange {
	data, _ := json.Marshal(ms) // Numbers and strings cannot fail.
	return &pb.ConfChange{Type: pb.ConfChangeUpdateNode.Enum(), Context: data}
}

func decodeMembership(encoded []byte) (ms membership, _ error) {
	var change pb.ConfChange
	if err := errors.Join(proto.Unmarshal(encoded, &change), json.Unmarshal(change.GetContext(), &ms)); err != nil {
		return ms, fmt.Errorf("a list of members is malformed: %w", err)
	}
	valid := ms.Group != 0 && len(ms.Members) <= MaxMembers && ms.quorum(func(member) bool { return true })
	for _, m := range ms.Members {
		first, _ := ms.withID(m.ID)
		valid = valid && m.ID != 0 && first == m
	}
	if !valid {
		return ms, errors.New("a list of members is malformed")
	}
	return ms, nil
}

func (ms membership) find(matches func(member) bool) (member, bool) {
	if i := slices.IndexFunc(ms.Members, matches); i >= 0 {
		return ms.Members[i], true
	}
	return member{}, false
}

func (ms membership) withID(id uint64) (member, bool) {
	return ms.find(func(m member) bool { return m.ID == id })
}

func (ms membership) at(address string) (member, bool) {
	return ms.find(func(m member) bool { return m.Address == address })
}

// replacing returns the membership without the member of an id, if there is one, and with others.
func (ms membership) replacing(id uint64, added ...member) membership {
	ms.Members = append(slices.DeleteFunc(slices.Clone(ms.Members), func(m member) bool { return m.ID == id }), added...)
	return ms
}

// quorum reports whether counts is true of a majority of the voters.
func (ms membership) quorum(counts func(member) bool) bool {
	voters, counted := 0, 0
	for _, m := range ms.Members {
		if !m.Voter {
			continue
		}
		voters++
		if counts(m) {
			counted++
		}
	}
	return counted > voters/2
}

// applyMembership tells Raft how a committed membership differs from the one before.
func (c *core) applyMembership(encoded []byte) error {
	next, err := decodeMembership(encoded)
	if err != nil {
		return err
	}
	previous := c.membership
	c.membership = next
	if c.leading != nil {
		c.leading.changing = false
	}
	if next.format() > previous.format() {
		c.logger.Info("all replicas can read a newer format, which the group stores from now on", "format", next.Format)
	}
	for _, m := range next.Members {
		if before, _ := previous.withID(m.ID); before != m {
			kind := pb.ConfChangeAddLearnerNode
			if m.Voter {
				kind = pb.ConfChangeAddNode
			}
			c.raft.ApplyConfChange(&pb.ConfChange{Type: &kind, NodeId: &m.ID})
			c.logger.Info("a replica is a member", "address", m.Address, "voting", m.Voter)
		}
	}
	for _, m := range previous.Members {
		if _, stays := next.withID(m.ID); !stays {
			c.raft.ApplyConfChange(&pb.ConfChange{Type: pb.ConfChangeRemoveNode.Enum(), NodeId: &m.ID})
			if _, replaced := next.at(m.Address); !replaced {
				c.logger.Info("a replica is no longer a member", "address", m.Address)
			}
		}
	}
	return nil
}
