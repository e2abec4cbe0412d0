"""Android: simpleperf, WebView and GeckoView apps."""
