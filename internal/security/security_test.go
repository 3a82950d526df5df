package security

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/destination"
)

func user(t *testing.T, name, password string) User {
	t.Helper()
	parsed, err := ParsePassword(password)
	if err != nil {
		t.Fatal(err)
	}
	return User{Principal{Name: name}, parsed}
}

func TestOnlyTheRightPasswordLogsIn(t *testing.T) {
	longest := strings.Repeat("x", MaxHashedBytes)
	hash, err := HashPassword(longest, MinCost)
	if err != nil {
		t.Fatal(err)
	}
	logins := []User{user(t, "plain", "secret"), user(t, "hashed", hash), user(t, "", "secret")}
	closed, open := NewUsers(logins, nil), NewUsers(logins, &Principal{Name: "anonymous"})
	for _, c := range []struct {
		users                *Users
		user, password, want string
	}{
		{closed, "plain", "secret", "plain"}, {closed, "plain", "Secret", ""}, {closed, "plain", "", ""},
		{closed, "hashed", longest + "x", ""}, {closed, "hashed", hash, ""},
		{closed, "hashed", longest, "hashed"}, {closed, "hashed", longest, "hashed"}, {closed, "hashed", "secret", ""},
		{closed, "nobody", longest, ""}, {closed, "plain", longest, ""}, {closed, "", "", ""}, {closed, "", "secret", ""},
		{open, "", "", "anonymous"}, {open, "plain", "", ""}, {open, "", "secret", ""}, {open, "anonymous", "", ""},
	} {
		principal, err := c.users.Authenticate(Credentials{User: c.user, Password: c.password})
		if (err == nil) != (c.want != "") || err == nil && principal.Name != c.want {
			t.Errorf("%q with %q is %v, %v; want %q", c.user, c.password, principal, err, c.want)
		}
	}
}

func TestABrokenOrDearHashIsRefused(t *testing.T) {
	for _, hash := range []string{"$2a$10$short", "$2y$15$" + strings.Repeat("a", 53), "$2b$10$" + strings.Repeat("a", 53) + " "} {
		if _, err := ParsePassword(hash); err == nil || strings.Contains(err.Error(), hash) {
			t.Errorf("%q: %v", hash, err)
		}
	}
}

func TestAFullGateRefusesAfterAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, idle := make(Gate, 1), func() error { return nil }
		if err := gate.Pass(func() error { return gate.Pass(idle) }); !errors.Is(err, errBusy) {
			t.Errorf("while full: %v", err)
		}
		if err := gate.Pass(idle); err != nil {
			t.Errorf("afterwards: %v", err)
		}
	})
}

func queue(path string) destination.Name { return destination.Parse(path, destination.Queue) }

var staff = &Principal{Name: "ann", Groups: []string{"users", "staff"}}

func TestAnEntryMustCoverAllThatANameCanMatch(t *testing.T) {
	for entry, c := range map[string]struct{ covered, not string }{
		"a.b":   {"a.b", "a a.b.c a.* a.> > topic://a.b"},
		"a.*":   {"a.b a.* a.", "a a.b.c a.> *.b >"},
		"a.>":   {"a a.b a.b.c a.* a.> a.*.>", "b ab * *.b >"},
		"*.b.>": {"a.b *.b.c a.b.>", "a.* a.> > a"},
		">":     {"a > *.*", "topic://a"},
	} {
		var rights Rights
		rights.Add(queue(entry), Grant{Read: {Groups: []string{"staff"}}})
		for want, names := range map[bool]string{true: c.covered, false: c.not} {
			for name := range strings.FieldsSeq(names) {
				if rights.Allows(staff, Read, queue(name)) != want || rights.Allows(staff, Write, queue(name)) {
					t.Errorf("whether %s covers %s should be %v, for reading only", entry, name, want)
				}
			}
		}
	}
}

func TestWhoHoldsARight(t *testing.T) {
	var rights Rights
	rights.Add(queue("a.>"), Grant{Read: {Groups: []string{Everyone}}})
	rights.Add(queue("a.>"), Grant{Write: {Users: []string{"ann"}}})
	rights.AddExact(queue("b.>"), Grant{Admin: {Groups: []string{"staff"}}})
	stranger, temporary := &Principal{Name: "staff", Groups: []string{"ann", Everyone}}, queue("temp-topic://x")
	for i, c := range []struct {
		who   *Principal
		right Right
		name  destination.Name
		want  bool
	}{
		{stranger, Read, queue("a.b"), true}, {staff, Write, queue("a.b"), true}, {stranger, Write, queue("a.b"), false},
		{staff, Admin, queue("b.>"), true}, {staff, Admin, queue("b.c"), false}, {stranger, Admin, queue("b.>"), false},
		{stranger, Admin, temporary, true}, {nil, Read, queue("a.b"), false}, {nil, Read, temporary, false},
	} {
		if rights.Allows(c.who, c.right, c.name) != c.want {
			t.Errorf("case %d should be %v", i, c.want)
		}
	}
	if rights.AddTemporary(Grant{Write: {Groups: []string{"staff"}}}); rights.Allows(staff, Admin, temporary) || !rights.Allows(staff, Write, temporary) {
		t.Error("the grant on temporary destinations does not decide")
	}
}

func manyRights() *Rights {
	rights := new(Rights)
	rights.Add(queue(">"), Grant{Write: {Groups: []string{"admins"}}})
	for i := range 1000 {
		rights.Add(queue(fmt.Sprintf("orders.team%d.>", i)), Grant{Write: {Groups: []string{"others", "staff"}}})
	}
	return rights
}

func TestACheckDoesNotAllocate(t *testing.T) {
	rights, name := manyRights(), queue("orders.team7.new")
	if allocations := testing.AllocsPerRun(10, func() { rights.Allows(staff, Write, name) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkAllows(b *testing.B) {
	rights, name := manyRights(), queue("orders.team7.new")
	b.ReportAllocs()
	for b.Loop() {
		rights.Allows(staff, Write, name)
	}
}
