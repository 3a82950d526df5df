package web

import (
	"net/http"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web/console"
)

// mountConsole adds the console's pages for one term.
func mountConsole(all *router, parts Parts) {
	pages := console.New(console.Options{Go: parts.Go, Explain: explain, Logins: parts.Logins, Log: parts.Log, DataDirectory: parts.DataDirectory})
	all.handle(console.Prefix, pages.Serve)
	for pattern, serve := range console.Public {
		all.handle(pattern, func(w http.ResponseWriter, r *http.Request, _ *admin.Admin) { serve(pages, w, r) })
	}
	all.handle("GET /{$}", func(w http.ResponseWriter, _ *http.Request, _ *admin.Admin) { console.Enter(w) })
}
