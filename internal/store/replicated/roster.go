package replicated

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// roster is a group's members. A change of members is an entry with the whole new roster, in which at most one voter
// comes or goes.
type roster struct {
	// Group is drawn when the group is founded.
	Group   uint64   `json:"group"`
	Members []member `json:"members"`
}

type member struct {
	ID      uint64 `json:"id"`
	Address string `json:"address"`
	Voter   bool   `json:"voter"`
}

// change wraps the roster as Raft wants a change of members, of which it reads only that it is one.
func (r roster) change() *pb.ConfChange {
	data, _ := json.Marshal(r) // Numbers and strings cannot fail.
	return &pb.ConfChange{Type: pb.ConfChangeUpdateNode.Enum(), Context: data}
}

func decodeRoster(note []byte) (r roster, _ error) {
	var change pb.ConfChange
	if err := errors.Join(proto.Unmarshal(note, &change), json.Unmarshal(change.GetContext(), &r)); err != nil {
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

func (r roster) find(matches func(member) bool) (member, bool) {
	if i := slices.IndexFunc(r.Members, matches); i >= 0 {
		return r.Members[i], true
	}
	return member{}, false
}

func (r roster) withID(id uint64) (member, bool) {
	return r.find(func(m member) bool { return m.ID == id })
}

func (r roster) at(address string) (member, bool) {
	return r.find(func(m member) bool { return m.Address == address })
}

// replacing returns the roster without the member of an id, if there is one, and with others.
func (r roster) replacing(id uint64, added ...member) roster {
	r.Members = append(slices.DeleteFunc(slices.Clone(r.Members), func(m member) bool { return m.ID == id }), added...)
	return r
}

// quorum reports whether most voters count.
func (r roster) quorum(counts func(member) bool) bool {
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

// applyRoster tells Raft how a committed roster differs from the one before.
func (c *core) applyRoster(note []byte) error {
	next, err := decodeRoster(note)
	if err != nil {
		return err
	}
	previous := c.roster
	if c.roster = next; c.reign != nil {
		c.reign.changing = false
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
