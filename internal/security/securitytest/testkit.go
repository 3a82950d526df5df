package securitytest

import "github.com/godwit-mq/godwit/internal/testkit"

// Must is testkit.Must.
func Must[T any](value T, err error) T { return testkit.Must(value, err) }

// Await is testkit.Await.
var Await = testkit.Await
