package server

import "github.com/godwit-mq/godwit/internal/store"

// Given is a backend whose source a test has opened.
type Given struct{ store.Source }

func (g Given) open(*Server) (store.Source, error) { return g.Source, nil } //nolint:unparam // It implements Backend.
