package access

import (
	"log/slog"
	"net/http/httptest"
	"testing"
)

func TestAFurtherLoginHasItsOwnNamePasswordAndRole(t *testing.T) {
	logins := NewLogins(map[Role]string{Admin: "generated", Viewer: "looks"}, slog.New(slog.DiscardHandler),
		Login{"ops", "secret", Admin}, Login{"admin", "chosen", Admin}, Login{"viewer", "looks", Admin}, Login{"open", "", Admin})
	for login, want := range map[[2]string]Role{
		{"ops", "secret"}: Admin, {"admin", "generated"}: Admin, {"admin", "chosen"}: Admin, {"viewer", "looks"}: Viewer,
		{"ops", "generated"}: "", {"admin", "secret"}: "", {"open", ""}: "",
	} {
		r := httptest.NewRequestWithContext(t.Context(), "GET", "/", nil)
		r.SetBasicAuth(login[0], login[1])
		if user, err := logins.Check(r); user.Role != want || (err == nil) != (want != "") {
			t.Errorf("%s is %q: %v", login, user.Role, err)
		}
	}
}
