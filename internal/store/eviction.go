package store

import (
	"cmp"
	"slices"
	"strings"
)

// evict forgets the producer that is least likely to send a message again.
//
// That is not simply the least recent. A client that makes a producer for each message, as Spring's JmsTemplate does,
// would then push out in seconds the last message of one that is still trying to reconnect.
func (d *DuplicateIndex) evict() {
	for {
		if len(d.victims) == 0 {
			d.chooseVictims()
		}
		victim := d.victims[0]
		d.victims[0], d.victims = nil, d.victims[1:]
		if victim.chosen {
			delete(d.producers, victim.id)
			d.unlink(victim)
			d.found = nil
			return
		}
	}
}

// chooseVictims lists the quarter of the producers that are to go next, so that one pass serves many evictions.
//
// A producer has a rank by recency among those of its connection, the connection among those of its client, and the
// client among all. The higher the product of the three, the sooner it goes. So the 1,000th latest producer of the
// busiest connection is worth as much as the latest one of the 1,000th client.
func (d *DuplicateIndex) chooseVictims() {
	// group is a client or a connection, with the product of its ranks and the members that have been met so far.
	type group struct{ rank, members int64 }
	type candidate struct {
		*indexedProducer
		rank int64
	}
	clients, connections := map[string]*group{}, map[string]*group{}
	candidates := make([]candidate, 0, len(d.producers))
	for p := d.newest; p != nil; p = p.older {
		connectionID := p.id.Flatten().Connection
		connection := connections[connectionID]
		if connection == nil {
			name := clientOf(connectionID)
			client := clients[name]
			if client == nil {
				client = &group{rank: int64(len(clients) + 1)}
				clients[name] = client
			}
			client.members++
			connection = &group{rank: client.rank * client.members}
			connections[connectionID] = connection
		}
		connection.members++
		candidates = append(candidates, candidate{p, connection.rank * connection.members})
	}
	slices.SortFunc(candidates, func(x, y candidate) int { return cmp.Compare(y.rank, x.rank) })
	for _, each := range candidates[:(len(candidates)+3)/4] {
		each.chosen = true
		d.victims = append(d.victims, each.indexedProducer)
	}
}

// clientOf returns what the ids of one client's connections have in common. JMS clients number them after a colon.
func clientOf(connection string) string {
	if colon := strings.LastIndexByte(connection, ':'); colon >= 0 {
		return connection[:colon]
	}
	return connection
}
