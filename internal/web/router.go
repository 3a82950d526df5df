package web

import (
	"net/http"

	"github.com/godwit-mq/godwit/internal/admin"
)

// handler answers a request with the operations of whoever has made it. It has no other way to the broker.
type handler func(http.ResponseWriter, *http.Request, *admin.Admin)

// ServeHTTP only lets a ServeMux hold the handler, which router.serve calls itself.
func (handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) }

// router has all that the port serves.
type router struct {
	mux http.ServeMux
	// patterns lets a test hold each against its table of rights.
	patterns []string
}

func mount(parts Parts) *router {
	all := new(router)
	mountHealth(all, parts)
	mountAPI(all)
	mountMonitoring(all, parts)
	mountConsole(all, parts)
	return all
}

func (all *router) handle(pattern string, serve handler) {
	all.mux.Handle(pattern, serve)
	all.patterns = append(all.patterns, pattern)
}

func (all *router) serve(w http.ResponseWriter, r *http.Request, a *admin.Admin) {
	found, _ := all.mux.Handler(r)
	if serve, ok := found.(handler); ok {
		serve(w, r, a)
	} else {
		all.mux.ServeHTTP(w, r) // It redirects or refuses.
	}
}
