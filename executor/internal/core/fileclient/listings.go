package fileclient

import (
	"bytes"
	"net/url"
	"os"
)

const listingsFolder = "listings"

func (c *Client) listingPath(saltenv string) string {
	return c.within(listingsFolder, "of-"+url.PathEscape(saltenv))
}

// LoadListing implements wire.ListingStore. Unlike the other methods, it and SaveListing may be called at any time.
func (c *Client) LoadListing(saltenv string) []byte {
	touch(c.listingPath(saltenv))
	data, _ := os.ReadFile(c.listingPath(saltenv)) // Without it, all is sent.
	return data
}

// SaveListing implements wire.ListingStore.
func (c *Client) SaveListing(saltenv string, data []byte) {
	_ = c.Store(c.listingPath(saltenv), bytes.NewReader(data)) // Without it, all is sent again.
}
