package journal

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, storetest.Subject{Durable: true, Place: func(t *testing.T, limitBytes int64) func() store.Store {
		options := simulatedOptions(16 << 10)
		options.Directory, options.LimitBytes = t.TempDir(), limitBytes
		return func() store.Store {
			j, err := Open(options)
			if err != nil {
				t.Fatal(err)
			}
			return j
		}
	}})
}
