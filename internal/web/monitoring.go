package web

import (
	"net/http"

	"github.com/godwit-mq/godwit/internal/web/access"
)

// mountMonitoring adds, for one term, what monitoring tools and ActiveMQ's HTTP clients ask for.
func mountMonitoring(mux *http.ServeMux, parts Parts) {
	// onMaster mounts what a standby has nothing to answer with.
	onMaster := func(handler http.Handler, patterns ...string) {
		if !parts.Master {
			handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				writeJSON(w, http.StatusServiceUnavailable, Problem{"this broker is a standby; ask the master"})
			})
		}
		for _, pattern := range patterns {
			mux.Handle(pattern, handler)
		}
	}
	onMaster(acting(parts.REST), "/api/message", "/api/message/")
}

// acting guards a handler whose every request changes something.
func acting(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := access.Act(r); err != nil {
			writeJSON(w, http.StatusForbidden, Problem{err.Error()})
			return
		}
		handler.ServeHTTP(w, r)
	})
}
