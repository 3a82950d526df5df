package history

import (
	"encoding/hex"
	"slices"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// These are records of version 1, which must never change. The server's sample stores have pages, but are too small for these.
const bucketSample, waitingSample = "010ac801cc010403020104", "010e8280808080808080a001041002"

func TestTheSampleOfABucketIsRead(t *testing.T) {
	var postings []posting
	header, err := readBucket(testkit.Must(hex.DecodeString(bucketSample)), func(p posting) { postings = append(postings, p) })
	if err != nil || header != (bucketHeader{5, 100, 102}) || !slices.Equal(postings, []posting{{0x01020304, 102}}) {
		t.Errorf("got %+v, %+v and %v", header, postings, err)
	}
}

func TestTheSampleOfAListOfWaitingMessagesIsRead(t *testing.T) {
	var keys store.Keys
	at, err := readWaiting(testkit.Must(hex.DecodeString(waitingSample)), 0, &keys)
	if err != nil || at != 7 || !keys.Equals(keysOf(keyOf(1), keyOf(2), keyOf(9))) {
		t.Errorf("got %d, %v and %v", at, &keys, err)
	}
}
