package web

import (
	"net/http"

	"github.com/godwit-mq/godwit/internal/web/access"
	"github.com/godwit-mq/godwit/internal/web/console"
)

// mountConsole adds the console's pages for one term.
func mountConsole(mux *http.ServeMux, parts Parts) {
	pages := console.New(console.Options{Admin: parts.Admin, Go: parts.Go, Explain: explain, Log: parts.Log})
	mux.Handle(console.Prefix, access.Handler(pages.Serve))
	mux.HandleFunc("GET /{$}", console.Enter)
}
