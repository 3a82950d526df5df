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
	// Group is drawn when the group is initial.
	Group   uint64   `json:"group"`
	Members []member `json:"members"`
}

type member struct {
	ID      uint64 `json:"id"`
	Address string `json:"address"`
	Voter   bool   `json:"voter"`
}

// change wraps the membership as Raft wants a change of members, of which it reads only that it is one.
func (r membership) change() *pb.ConfChange {
	data, _ := json.Marshal(r) // Numbers and strings cannot fail.
	return &pb.ConfChange{Type: pb.ConfChangeUpdateNode.Enum(), Context: data}
}

func decodeMembership(encoded []byte) (r membership, _ error) {
	var change pb.ConfChange
	if err := errors.Join(proto.Unmarshal(encoded, &change), json.Unmarshal(change.GetContext(), &r)); err != nil {
		return r, fmt.Errorf("a list of members is malformed: %w", err)
	}
	valid := r.Group != 0 && len(r.Members) <= MaxMembers && r.quorum(func(member) bool { return true })
	for _, m := range r.Members {
		first, _ := r.withID(m.ID)
		valid = valid && m.ID != 0 && first == m
	}
	if !valid {
		return r, errors.New("a list of members is malformed")
	}
	return r, nil
}

func (r membership) find(matches func(member) bool) (member, bool) {
	if i := slices.IndexFunc(r.Members, matches); i >= 0 {
		return r.Members[i], true
	}
	return member{}, false
}

func (r membership) withID(id uint64) (member, bool) {
	return r.find(func(m member) bool { return m.ID == id })
}

func (r membership) at(address string) (member, bool) {
	return r.find(func(m member) bool { return m.Address == address })
}

// replacing returns the membership without the member of an id, if there is one, and with others.
func (r membership) replacing(id uint64, added ...member) membership {
	r.Members = append(slices.DeleteFunc(slices.Clone(r.Members), func(m member) bool { return m.ID == id }), added...)
	return r
}

// quorum reports whether most voters count.
func (r membership) quorum(counts func(member) bool) bool {
	lead := 0
	for _, m := range r.Members {
		if m.Voter && counts(m) {
			lead++
		} else if m.Voter {
			lead--
		}
	}
	return lead > 0
}

// applyMembership tells Raft how a committed membership differs from the one before.
func (c *core) applyMembership(encoded []byte) error {
	next, err := decodeMembership(encoded)
	if err != nil {
		return err
	}
	previous := c.membership
	if c.membership = next; c.leading != nil {
		c.leading.changing = false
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
