package memory_test

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/memory"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, storetest.Subject{Place: func(_ *testing.T, limitBytes int64) func() store.Store {
		return func() store.Store { return memory.New(memory.Options{LimitBytes: limitBytes}) }
	}})
}

func TestPayloadsAreFreedWithTheirLastKey(t *testing.T) {
	s, workload := memory.New(memory.Options{}), storetest.NewWorkload(1)
	d := storetest.Drive(t, s)
	defer d.Stop()
	for range 2000 {
		d.Play(workload.Next(), func() {})
	}
	if s.Usage() == 0 {
		t.Fatal("the workload left no messages")
	}
	var drops store.Batch
	for id := range workload.Model.Contents().Backlogs {
		drops.Drops = append(drops.Drops, id)
	}
	d.Do(&drops)
	if s.Usage() != 0 {
		t.Errorf("%d bytes are in use with no backlog left", s.Usage())
	}
}
