package history

import (
	"context"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// The index finds the pages that tell of a message. A posting says that a page has the arrival of a message with an id or
// correlation id of some hash, or a later step of one of 64 neighbouring keys.
//
// Postings gather in memory, and are then sealed in a volume: one record for each bucket of hashes. So a search reads one
// small record of each volume, and ten million messages make about fifty volumes.
const (
	volumeBuckets = 256
	// A volume is sealed at so many postings, which take 4 MB of memory, or at so many pages, which a start has to read.
	volumePostings, volumePages = 1 << 18, 1 << 16
)

type posting struct {
	hash uint32
	page store.Key
}

// volume is a sealed part of the index. Its buckets have consecutive keys.
type volume struct{ firstBucket, firstPage, lastPage store.Key }

// hashOfKey is the hash under which the later steps of a message are posted.
func hashOfKey(key store.Key) uint32 {
	const neighbours, golden = 64, 0x9e3779b97f4a7c15
	return uint32((key / neighbours * golden) >> 32)
}

// appendPostings adds those of a page. A step needs none if its message has arrived in the same page.
func appendPostings(postings []posting, page store.Key, record []byte) ([]posting, error) {
	arrived, posted := new(store.Keys), map[uint32]bool{}
	_, err := readPage(record, func(s *step) {
		switch hash := hashOfKey(s.key); {
		case s.arrives:
			arrived.Add(s.key)
			for _, hash := range s.hashes.all() {
				postings = append(postings, posting{hash, page})
			}
		case !arrived.Contains(s.key) && !posted[hash]:
			posted[hash] = true
			postings = append(postings, posting{hash, page})
		}
	})
	return postings, err
}

// sealIfFull is called with History.writing held. Postings of pages that have gone are dropped first, so that a small
// historyLimit is not spent on its index.
func (s *section) sealIfFull() error {
	if len(s.unsealed) < volumePostings && s.loading.unsealedPages < volumePages {
		return nil
	}
	pages := s.pages.copyKeys()
	postings := slices.DeleteFunc(slices.Clone(s.unsealed), func(p posting) bool { return !pages.Contains(p.page) })
	if len(postings) <= len(s.unsealed)/2 {
		s.loading.unsealedPages /= 2
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unsealed = postings
		return nil
	}
	sealed := volume{firstPage: postings[0].page, lastPage: postings[len(postings)-1].page}
	buckets := make([][]byte, volumeBuckets)
	for i := range buckets {
		buckets[i] = bucketHeader{i, sealed.firstPage, sealed.lastPage}.encode()
	}
	for _, p := range postings {
		buckets[p.hash%volumeBuckets] = appendPosting(buckets[p.hash%volumeBuckets], p, sealed.firstPage)
	}
	keys, err := s.index.store(buckets...)
	if err != nil {
		return err
	}
	sealed.firstBucket, s.loading.unsealedPages = keys[0], 0
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.keys.AddMany(keys)
	s.volumes, s.unsealed = append(s.volumes, sealed), nil
	return nil
}

// loadIndex finds the volumes, and indexes again the pages that came after the last.
func (s *section) loadIndex(ctx context.Context) error {
	var volumes []volume
	for buckets := s.index.copyKeys().Iterator(); buckets.HasNext(); {
		err := s.history.readRecords(ctx, keysOf(buckets.Next()), func(key store.Key, record []byte) error {
			header, err := readBucket(record, nil)
			if err == nil {
				first := key - store.Key(header.number) // A crash may have come in the middle of its removal.
				volumes = append(volumes, volume{first, header.firstPage, header.lastPage})
				buckets.AdvanceIfNeeded(first + volumeBuckets)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	pages := s.pages.copyKeys()
	if len(volumes) > 0 {
		pages.AndNot(s.pages.keysThrough(volumes[len(volumes)-1].lastPage))
	}
	var postings []posting
	err := s.history.readRecords(ctx, pages, func(key store.Key, record []byte) (err error) {
		postings, err = appendPostings(postings, key, record)
		return err
	})
	s.loading.unsealedPages = int(pages.GetCardinality())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.volumes, s.unsealed = volumes, postings
	return err
}

// pagesWith returns the pages after a key that are posted under a hash.
func (s *section) pagesWith(ctx context.Context, hash uint32, after store.Key) (*store.Keys, error) {
	buckets, pages := new(store.Keys), new(store.Keys)
	s.mu.Lock()
	unsealed := s.unsealed
	for _, v := range s.volumes {
		if v.lastPage > after {
			buckets.Add(v.firstBucket + store.Key(hash%volumeBuckets))
		}
	}
	s.mu.Unlock()
	take := func(p posting) {
		if p.hash == hash && p.page > after {
			pages.Add(p.page)
		}
	}
	for _, p := range unsealed {
		take(p)
	}
	err := s.history.readRecords(ctx, buckets, func(_ store.Key, record []byte) error {
		_, err := readBucket(record, take)
		return err
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	pages.And(s.pages.keys)
	return pages, err
}

// dropEmptyVolumes removes those whose pages have all gone.
func (s *section) dropEmptyVolumes() {
	var empty []volume
	s.mu.Lock()
	s.volumes = slices.DeleteFunc(s.volumes, func(v volume) bool {
		pages := s.pages.keys.Iterator()
		pages.AdvanceIfNeeded(v.firstPage)
		isEmpty := !pages.HasNext() || pages.Next() > v.lastPage
		if isEmpty {
			empty = append(empty, v)
		}
		return isEmpty
	})
	s.mu.Unlock()
	for _, v := range empty {
		for i := range store.Key(volumeBuckets) {
			s.index.remove(v.firstBucket + i)
		}
	}
}
