package directory

import (
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
)

// Readers implements security.Roster.
func (r *Rights) Readers(name destination.Name) security.Holders {
	if snapshot := r.snapshot.Load(); snapshot != nil {
		return snapshot.Readers(name)
	}
	return security.Holders{}
}
