package cli

import (
	"path/filepath"
	"strings"

	"github.com/godwit-mq/godwit/internal/server"
)

// describeActiveMQStore says which store of ActiveMQ's there is, or where one was looked for. Otherwise a wrong data
// folder would show only as an empty broker.
func describeActiveMQStore(store server.Store) string {
	if store.Memory {
		return "messages are kept in memory, so no ActiveMQ store is looked for"
	}
	found, err := store.FindActiveMQ()
	_, inDatabase := store.Backend.(server.SQL)
	switch {
	case err != nil:
		return "cannot look for an ActiveMQ store: " + err.Error()
	case inDatabase && len(found) > 0:
		return "ActiveMQ's tables are looked for in the database at the start; found its scheduler's store in " + listFolders(found)
	case inDatabase:
		return "ActiveMQ's tables are looked for in the database at the start; found no scheduler's store in " + listFolders(store.Foreign)
	case len(found) > 0:
		return "found an ActiveMQ store in " + listFolders(found)
	}
	return "found no ActiveMQ store in " + listFolders(store.Foreign) + "; if there is one elsewhere, set ACTIVEMQ_BASE or ACTIVEMQ_DATA, or give --data"
}

func listFolders(folders []string) string {
	var list []string
	for _, folder := range folders {
		if absolute, err := filepath.Abs(folder); err == nil {
			folder = absolute
		}
		list = append(list, folder)
	}
	return strings.Join(list, ", ")
}
