package config

import (
	"cmp"
	"path/filepath"

	"github.com/godwit-mq/godwit/internal/export"
)

// activeMQsData is the data folder of an ActiveMQ whose file names none. It is relative to the working directory.
const activeMQsData = "activemq-data"

// locateActiveMQ works out the folders that ActiveMQ uses under the same file, for an export.
func (s *storage) locateActiveMQ() {
	layout, name := &s.Options.ActiveMQ, filepath.Base(s.brokerFolder())
	layout.Data = s.defines["activemq.data"]
	if within, err := filepath.Rel(layout.Data, s.data); s.data != "" && (err != nil || !filepath.IsLocal(within)) {
		layout.Data = s.data
	}
	data := cmp.Or(s.data, activeMQsData)
	switch {
	case s.files == 0:
		// These are the folders of ActiveMQ's own sample file.
		data, layout.KahaDB = layout.Data, filepath.Join(layout.Data, "kahadb")
	case s.isKahaDB:
		layout.KahaDB = cmp.Or(s.adapter, "KahaDB")
	case s.isSplit:
		layout.KahaDB = cmp.Or(s.adapter, filepath.Join(activeMQsData, "mKahaDB"))
	case !s.namesStore:
		layout.KahaDB = filepath.Join(data, name, "KahaDB")
	}
	layout.Scheduler = cmp.Or(s.scheduler, filepath.Join(data, name, "scheduler"))
	for _, f := range s.disk.Filters {
		layout.Filters = append(layout.Filters, export.Filter{Pattern: f.Pattern, PerDestination: f.PerDestination, Directory: f.Directory})
	}
}

// namingStore notes that the file has the rule's element.
func (s *storage) namingStore(r rule) rule {
	open := r.open
	r.open = func(at *node) scope {
		s.namesStore = true
		return open(at)
	}
	return r
}
