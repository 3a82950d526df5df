package admin

import (
	"context"
	"errors"

	"github.com/godwit-mq/godwit/internal/destination"
)

// CreateDestination makes a queue or a topic. One that exists already is left as it is.
func (a *Admin) CreateDestination(who string, name destination.Name) error {
	return errors.ErrUnsupported
}

// DeleteDestination deletes a destination with its messages, and a topic with the durable subscriptions that name only it.
// It is ErrConflict while there are consumers.
func (a *Admin) DeleteDestination(who string, name destination.Name) error {
	return errors.ErrUnsupported
}

// Pause stops a queue's dispatch until Resume, even across a restart. Sending and browsing go on.
func (a *Admin) Pause(who string, name destination.Name) error { return errors.ErrUnsupported }

// Resume undoes Pause.
func (a *Admin) Resume(who string, name destination.Name) error { return errors.ErrUnsupported }

// CloseConnection disconnects a client, which may well connect again.
func (a *Admin) CloseConnection(who, id string) error { return errors.ErrUnsupported }

// DeleteSubscription deletes a durable subscription with its messages. It is ErrConflict while that is active.
func (a *Admin) DeleteSubscription(who, clientID, name string) error { return errors.ErrUnsupported }

// Jobs returns a page of the scheduled jobs, the next due first.
func (a *Admin) Jobs(ctx context.Context, q PageQuery) (Page[Job], error) {
	return Page[Job]{}, errors.ErrUnsupported
}

// RemoveJob deletes a scheduled job.
func (a *Admin) RemoveJob(who, id string) error { return errors.ErrUnsupported }

// Transactions lists the prepared XA branches.
func (a *Admin) Transactions(q Query) (List[Transaction], error) {
	return List[Transaction]{}, errors.ErrUnsupported
}

// CommitTransaction commits a prepared branch in place of its transaction manager.
func (a *Admin) CommitTransaction(who, id string) error { return errors.ErrUnsupported }

// RollBackTransaction rolls back a prepared branch in place of its transaction manager.
func (a *Admin) RollBackTransaction(who, id string) error { return errors.ErrUnsupported }

// Browse returns a page of a backlog, with the messages in flight. A page costs the same wherever it is.
func (a *Admin) Browse(ctx context.Context, from Backlog, q PageQuery) (Page[Message], error) {
	return Page[Message]{}, errors.ErrUnsupported
}

// Message finds one message by its key or id, with up to bodyBytes of its body: DetailBytes if that is 0.
func (a *Admin) Message(ctx context.Context, from Backlog, id string, bodyBytes int) (Message, error) {
	return Message{}, errors.ErrUnsupported
}

// Send sends a message, and returns its id. At a limit it fails with ErrConflict instead of waiting.
func (a *Admin) Send(who string, to destination.Name, draft Draft) (string, error) {
	return "", errors.ErrUnsupported
}

// Move takes messages to another destination, with their ids. Whenever the broker is killed, each is in just one of the two.
func (a *Admin) Move(ctx context.Context, who string, from Backlog, which Selection, to destination.Name, report func(Progress)) (Progress, error) {
	return Progress{}, errors.ErrUnsupported
}

// Copy sends copies of messages to a destination, with their ids.
func (a *Admin) Copy(ctx context.Context, who string, from Backlog, which Selection, to destination.Name, report func(Progress)) (Progress, error) {
	return Progress{}, errors.ErrUnsupported
}

// Delete drops messages.
func (a *Admin) Delete(ctx context.Context, who string, from Backlog, which Selection, report func(Progress)) (Progress, error) {
	return Progress{}, errors.ErrUnsupported
}

// Purge drops all the messages that wait.
func (a *Admin) Purge(ctx context.Context, who string, from Backlog, report func(Progress)) (Progress, error) {
	return Progress{}, errors.ErrUnsupported
}

// Retry moves each dead letter back to the queue or durable subscription that is recorded on it, and to no other.
func (a *Admin) Retry(ctx context.Context, who string, from Backlog, which Selection, report func(Progress)) (Progress, error) {
	return Progress{}, errors.ErrUnsupported
}

// DeadLetters reads a whole backlog, and groups its messages by cause and origin. Query.DeadLetters finds the queues to ask about.
func (a *Admin) DeadLetters(ctx context.Context, from Backlog) (DeadLetters, error) {
	return DeadLetters{}, errors.ErrUnsupported
}

// Disk works out what holds the store's space. It reads a bounded sample, so it is for a click and not for a poll.
func (a *Admin) Disk(ctx context.Context) (Disk, error) { return Disk{}, errors.ErrUnsupported }

// Why explains why the messages of a queue or topic are not moving.
func (a *Admin) Why(ctx context.Context, name destination.Name) (Explanation, error) {
	return Explanation{}, errors.ErrUnsupported
}
