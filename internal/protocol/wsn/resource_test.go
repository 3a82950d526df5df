package wsn

import (
	"encoding/json"
	"testing"
)

// The fields of a record come from several packages, any of which could rename one.
func TestARecordKeepsItsStoredForm(t *testing.T) {
	const stored = `{"owner":{"Name":"ann","Groups":["readers"]},"address":"http://broker.test","queue":"q","borrowed":true,` +
		`"subscription":{"consumer":"http://shop.test","parameters":"p","topics":"t","dialect":"Full",` +
		`"queries":[{"text":"s:a","namespaces":{"s":"urn:s"}}],"raw":true,"soap":12},` +
		`"pullPoint":"/p","termination":"2100-01-02T03:04:05Z","paused":true}`
	var r record
	if err := json.Unmarshal([]byte(stored), &r); err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(r); err != nil || string(again) != stored {
		t.Errorf("got %s, %v", again, err)
	}
}
