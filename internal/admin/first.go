package admin

import (
	"cmp"
	"context"
)

// First returns the first q.Limit messages that a query selects, however many pages that takes. It is for views that
// cannot page. It stops early once the messages hold firstBytes.
func (a *Admin) First(ctx context.Context, from Backlog, q PageQuery) (found []Message, _ error) {
	const firstBytes = 16 << 20
	wanted, bodyBytes := min(cmp.Or(q.Limit, DefaultPageSize), MaxPageSize), cmp.Or(q.BodyBytes, PreviewBytes)
	for room := firstBytes; len(found) < wanted && room > 0; {
		q.Limit = min(wanted-len(found), room/bodyBytes+1)
		page, err := a.browse(ctx, from, q)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			room -= min(page.Items[i].Bytes, 2*bodyBytes)
		}
		if found, q.Cursor = append(found, page.Items...), page.Next; q.Cursor == "" {
			break
		}
	}
	a.recordReading("browse", from.String(), len(found))
	return found, nil
}
