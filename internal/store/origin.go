package store

import (
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
)

// Origin is what a message is recognised by if it is sent again. The zero Origin is never recognised.
type Origin struct {
	Producer Producer
	Sequence int64
}

// Producer is a producer's id within a scope.
type Producer struct {
	Scope Scope
	ID    message.ClientID
}

// Scope keeps equal ids apart where their senders choose them, as a bridge does. It is made from what else tells such
// messages apart, such as the login that sent them. It is empty for an id that is unique by itself.
type Scope string

// separator follows each part of a Scope. Every stored format has the scope in front of the connection's id, in one string.
const separator = "\x00"

// OriginOf returns the origin of a message whose id is unique by itself. It also reverses Flatten.
func OriginOf(id message.ID) Origin { return Origin{ProducerOf(id.Producer), id.Sequence} }

// ScopedOrigin returns an origin that equals another only if the parts of their scopes are equal too.
func ScopedOrigin(id message.ID, scope ...string) Origin {
	id.Producer.Connection = strings.Join(append(scope, id.Producer.Connection), separator)
	return OriginOf(id)
}

// ProducerOf reverses Flatten.
func ProducerOf(id message.ClientID) Producer {
	if !strings.Contains(id.Connection, separator) {
		return Producer{ID: id}
	}
	end := strings.LastIndex(id.Connection, separator) + len(separator)
	scope := Scope(id.Connection[:end])
	id.Connection = id.Connection[end:]
	return Producer{scope, id}
}

// IsZero reports whether the message has no origin.
func (o Origin) IsZero() bool { return o == Origin{} }

// Flatten returns the origin as stored formats have it.
func (o Origin) Flatten() message.ID {
	return message.ID{Producer: o.Producer.Flatten(), Sequence: o.Sequence}
}

// Flatten returns the producer as stored formats have it.
func (p Producer) Flatten() message.ClientID {
	p.ID.Connection = string(p.Scope) + p.ID.Connection
	return p.ID
}

// Size is the length of the producer's texts.
func (p Producer) Size() int { return len(p.Scope) + len(p.ID.Connection) }
