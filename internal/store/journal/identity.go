package journal

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/godwit-mq/godwit/internal/fields"
)

// Identity is what a replica remembers beside its log. Its file marks the directory as a replica's, and has one record,
// in which numbers are varints:
//
//	identity  | id | term | vote | home |
type Identity struct {
	ID, Term, Vote uint64
	// Home is where the replica was when it got its ID.
	Home string
}

// IsReplica reports whether a directory is known to be a replica's.
func IsReplica(directory string) bool {
	_, err := os.Stat(filepath.Join(directory, identityName))
	return err == nil
}

func writeIdentity(d *disk, identity Identity) error {
	e := encoder{data: fileHeader{identityFile, 0, checkpointSalt}.encode(), salt: checkpointSalt}
	start := e.begin(kindIdentity)
	for _, field := range [...]uint64{identity.ID, identity.Term, identity.Vote} {
		e.unsigned(field)
	}
	e.raw([]byte(identity.Home))
	e.finish(start)
	return d.replace(identityName, e.data)
}

func readIdentity(from *disk) (Identity, error) {
	data, err := from.readFile(identityName)
	if err != nil {
		return Identity{}, err
	}
	_, err = decodeFileHeader(data, identityFile)
	if errors.Is(err, ErrVersion) {
		return Identity{}, err
	} else if err == nil {
		found, ok := decodeRecord(data[fileHeaderBytes:], checkpointSalt)
		d := fields.NewReader(found.body)
		identity := Identity{ID: d.Unsigned(), Term: d.Unsigned(), Vote: d.Unsigned()}
		identity.Home = string(d.Rest())
		if ok && !d.Failed() {
			return identity, nil
		}
	}
	return Identity{}, &DamageError{identityName, 0, "the replica's identity is damaged or cut off"}
}
