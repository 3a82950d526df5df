package broker

import (
	"encoding/json"

	"github.com/godwit-mq/godwit/internal/destination"
)

// DestinationOf returns the queue that a stored definition is of, or the topics of its durable subscription.
// For the broker's own backlogs, it returns the zero name.
func DestinationOf(data []byte) destination.Name {
	var d definition
	switch err := json.Unmarshal(data, &d); {
	case err == nil && d.Kind == kindQueue:
		return destination.Name{Kind: destination.Queue, Path: string(d.Name)}
	case err == nil && d.Kind == kindDurable:
		return destination.Name{Kind: destination.Topic, Path: string(d.Name)}
	}
	return destination.Name{}
}
