// A queue of any length and content, with units that finish their commands when they like.

wire asks = address_valid && address_ready;
wire [2:0] pushes = {push_2, push_1, push_0};
wire [ADDRESS_BITS-1:0] first = queue_address >> (32 - ADDRESS_BITS);

reg started = 0, refused = 0;
reg [5:0] asked = 0, answered = 0, words = 0, retired = 0;
reg [2:0] owner = 0;
wire [5:0] whole = words / WORDS;
wire [COUNT_BITS-1:0] newly = finished_0 + finished_1 + finished_2 - retired;

always @(posedge sys_clk) begin
    started <= 1;
    asked <= asked + asks;
    answered <= answered + (data_valid && data_ready);
    words <= words + |pushes;
    retired <= retired + newly;
    if (pushes) owner <= pushes;
    if (unknown) refused <= 1;

    if (started && $past(address_valid && !address_ready))
        assert (address_valid && $stable(address_address));
end

always @* begin
    if (asked == answered) assume (!data_valid);
    assume (retired + newly <= whole);

    // Beats are asked for in order, up to the queue's end and while there is room for them.
    if (address_valid) begin
        assert (!step && address_address == ADDRESS_BITS'(first + asked));
        assert (asked / BEATS < queue_length && asked / BEATS < retired + QUEUE_COMMANDS);
    end
    // All the words of a command go to one unit, and the first bears its number.
    assert ((pushes & (pushes - 1'b1)) == 0);
    if (pushes && !refused) begin
        if (words % WORDS) assert (pushes == owner);
        else assert (word[INDEX_OFFSET +: INDEX_BITS] == whole);
        assert (step ? words < WORDS : words * BEATS < answered * WORDS);
    end
    if (complete) assert (retired == (step ? 1 : queue_length));

    cover (complete && retired == 2);
    cover (complete && step);
    cover (idle && queue_length > whole && whole == QUEUE_COMMANDS);
    cover (unknown);
end
