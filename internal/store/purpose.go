package store

// Purpose says why a batch adds messages. Draining a backlog often means writing before anything can be freed, so a
// store that fills up refuses the purposes one after another. Senders therefore cannot take the space that dead letters
// need, and dead letters that nobody reads cannot take the space that consumers need.
type Purpose uint8

// The purposes, in the order in which a store that fills up refuses them.
const (
	// Sending adds to what is stored.
	Sending Purpose = iota
	// DeadLettering replaces messages with dead letters, which may be larger and more numerous.
	DeadLettering
	// Moving takes stored messages to where they can be consumed, as a due job or an operator's move does.
	Moving
	// Completing is a step that a consumer or a transaction manager has to take, such as an MQTT QoS 2 exchange or the
	// commit of a prepared branch.
	Completing
	// Accepted is for a store that is made of others. It marks the parts of a batch that the whole has accepted.
	Accepted
)

// Room is how many bytes a disk can still take for each purpose. A figure is negative once that space is overdrawn.
type Room [Accepted + 1]int64
