package selector

import "testing"

func TestAnXPathByItselfKnowsNamespacesAndStartsAtTheRootElement(t *testing.T) {
	const document = `<?xml version="1.0"?> <order xmlns="urn:a" xmlns:x="urn:b" x:id="7"><x:total>12</x:total></order>`
	for text, want := range map[string]bool{"b:total > 10": true, "/a:order/@b:id = 7": true, "a:total": false, "a:order": false} {
		x, err := ParseXPath(text, map[string]string{"a": "urn:a", "b": "urn:b"})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := x.Matches([]byte(document)); got != want || err != nil {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"x:total", "a:*", "a) or (b"} {
		if _, err := ParseXPath(text, map[string]string{"a": "urn:a"}); err == nil {
			t.Errorf("%s is accepted", text)
		}
	}
}
