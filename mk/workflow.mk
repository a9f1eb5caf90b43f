.PHONY: pause-image
pause-image: $(BUILD)/images/pause.tar

$(BUILD)/e2e/pause: e2e/local/pause.c
	$(call say,CC) $(CC) $(LANGUAGE) $(WARNINGS) -O2 -static -o $@ $<

$(BUILD)/images/pause.tar: $(BUILD)/e2e/pause images/rootfs images/pack
	$(call say,IMAGE) images/rootfs pause $(BUILD) $(BUILD)/rootfs/pause && images/pack $(BUILD)/rootfs/pause $(BUILD)/images/pause pause
