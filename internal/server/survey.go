package server

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/store/kahadb"
)

// FindActiveMQ returns those of the Foreign folders that hold a store of ActiveMQ's. It takes no lock and opens no
// store, so ActiveMQ may be running.
func (s Store) FindActiveMQ() (found []string, _ error) {
	stores, err := kahadb.Find(s.Foreign)
	if err != nil {
		return nil, err
	}
	for _, each := range stores {
		found = append(found, each.Within)
	}
	for _, folder := range s.Foreign {
		file, err := unreadableFile(folder)
		if err != nil {
			return nil, err
		}
		if file != "" {
			found = append(found, folder)
		}
	}
	return slices.Compact(found), nil
}
